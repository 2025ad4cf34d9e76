"""Robust regression reweights its residuals with weights made in NumPy."""

import numpy as np
import tensorflow as tf

tf.random.set_seed(0)
x, y, w = tf.random.normal((12, 3)), tf.random.normal((12, 1)), tf.Variable(tf.random.normal((3, 1)))

# %% check
with tf.GradientTape() as tape:
    residual = x @ w - y
    weights = 1.0 / np.maximum(np.abs(residual.numpy()), 0.1)
    loss = tf.reduce_mean(weights * tf.square(residual))
result = tape.gradient(loss, w)
