"""A projectile's simulated heights are stored in a preallocated NumPy array."""

import numpy as np
import tensorflow as tf

drag = tf.Variable(0.3, name="drag")
observed = tf.constant([0.9, 1.6, 2.2, 2.6, 2.9])

# %%
def simulate(steps):
    heights = np.zeros(steps, "float32")
    height, speed = 0.0, 10.0
    for i in range(steps):
        speed = speed - 0.1 * (9.81 + drag * speed)
        height = height + 0.1 * speed
        heights[i] = height  # cause: left-tensorflow
    return heights

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(observed - simulate(5)))
result = tape.gradient(loss, drag)
