"""The loss is the root of a sum, one of whose terms left TensorFlow."""

import numpy as np
import tensorflow as tf

tf.random.set_seed(0)
w, x = tf.Variable(tf.random.normal((3, 1))), tf.random.normal((8, 3))

# %% check
with tf.GradientTape() as tape:
    size = np.sum(w.numpy() ** 2)  # cause: left-tensorflow
    loss = tf.sqrt(tf.reduce_mean(tf.square(x @ w - 1)) + 0.1 * size)
result = tape.gradient(loss, w)
