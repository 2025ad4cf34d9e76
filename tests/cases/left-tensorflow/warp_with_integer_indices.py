"""A learnt shift is used only as an index."""

import tensorflow as tf

tf.random.set_seed(0)
shift, signal = tf.Variable(1.2), tf.range(8.0)

# %% check
with tf.GradientTape() as tape:
    start = int(shift * 2)  # cause: left-tensorflow
    loss = tf.reduce_sum(signal[start : start + 3])
result = tape.gradient(loss, shift)
