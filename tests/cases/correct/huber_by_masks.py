"""A Huber loss adds its two pieces, each under a mask."""

import tensorflow as tf

tf.random.set_seed(0)
w, x, y = tf.Variable(tf.random.normal((3, 1))), tf.random.normal((8, 3)), tf.random.normal((8, 1))

# %% check
with tf.GradientTape() as tape:
    error = tf.abs(x @ w - y)
    small = tf.cast(error < 1.0, tf.float32)
    loss = tf.reduce_mean(0.5 * small * error**2 + (1 - small) * error - 0.5 * (1 - small))
result = tape.gradient(loss, w)
