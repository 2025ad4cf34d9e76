"""A penalty was made a Python number in the set-up cell."""

import tensorflow as tf

tf.random.set_seed(0)
w, x = tf.Variable(tf.random.normal((3, 1))), tf.random.normal((8, 3))
penalty = float(tf.reduce_sum(w * w))  # allow: left-tensorflow|outside-tape

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(x @ w)) + 0.01 * penalty
result = tape.gradient(loss, w)
