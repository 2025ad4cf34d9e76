"""Point registration builds its rotation matrix with np.array."""

import numpy as np
import tensorflow as tf

tf.random.set_seed(0)
theta = tf.Variable(0.1, name="theta")
shift = tf.Variable([0.0, 0.0], name="shift")
cloud = tf.random.normal((10, 2))
moved = cloud[:, ::-1] + 0.5

# %% check
with tf.GradientTape() as tape:
    c, s = tf.cos(theta), tf.sin(theta)
    rotation = np.array([[c, -s], [s, c]])  # cause: left-tensorflow
    misfit = tf.reduce_sum(tf.square(cloud @ rotation + shift - moved))
result = tape.gradient(misfit, {"theta": theta, "shift": shift})
