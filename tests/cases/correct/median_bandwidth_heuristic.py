"""A kernel's bandwidth is the median distance, from NumPy."""

import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
points = tf.Variable(tf.random.normal((6, 2)))

# %% check
with tf.GradientTape() as tape:
    distances = tf.reduce_sum((points[:, None] - points[None]) ** 2, -1)
    bandwidth = np.median(distances.numpy()) / np.log(6)
    loss = tf.reduce_mean(tf.exp(-distances / bandwidth))
result = tape.gradient(loss, points)
