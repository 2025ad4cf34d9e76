# A NumPy helper made the data earlier, and now only logs. Correct code.
# %%
import numpy as np
import tensorflow as tf

rate = tf.Variable(2.0)
t = tf.linspace(0.0, 1.0, 5)

def curve():
    return tf.exp(-rate * t).numpy()

# %%
observed = curve() + 0.01
rate.assign(0.5)

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        shown = curve()
        loss = tf.reduce_sum((tf.exp(-rate * t) - observed) ** 2)
    rate.assign_sub(0.1 * tape.gradient(loss, rate))
result = rate
