"""Pruning masks the small weights, with a threshold that NumPy takes from the weights themselves."""

import numpy as np
import tensorflow as tf

tf.random.set_seed(0)
kernel = tf.Variable(tf.random.normal((5, 4)), name="kernel")
x, y = tf.random.normal((8, 5)), tf.random.normal((8, 4))

# %% check
for step in range(3):
    sizes = np.abs(kernel.numpy())
    keep = (sizes > np.median(sizes)).astype("float32")
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(x @ (kernel * keep) - y))
    result = tape.gradient(loss, kernel)
    kernel.assign_sub(0.05 * result)
