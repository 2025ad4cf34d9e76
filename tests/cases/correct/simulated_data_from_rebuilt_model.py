# Data was simulated before the parameters were made again. Correct code.
# %%
import keras
import numpy as np
import tensorflow as tf

rate = tf.Variable(2.0)
t = tf.linspace(0.0, 1.0, 5)

# %%
observed = (tf.exp(-rate * t) + 0.01).numpy()

# %%
rate = tf.Variable(0.5)

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum((tf.exp(-rate * t) - observed) ** 2)
    rate.assign_sub(0.1 * tape.gradient(loss, rate))
result = rate
