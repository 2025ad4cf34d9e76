# Data was simulated with the true value, and the variable was then reset. Correct code.
# %%
import keras
import numpy as np
import tensorflow as tf

rate = tf.Variable(2.0)
t = tf.linspace(0.0, 1.0, 5)

def model():
    return tf.exp(-rate * t)

# %%
observed = model() + tf.random.stateless_normal([5], [1, 2]) * 0.01
rate.assign(0.5)

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum((model() - observed) ** 2)
    rate.assign_sub(0.1 * tape.gradient(loss, rate))
result = rate
