"""A mask selects nothing, and the mean of nothing is NaN."""

import tensorflow as tf

tf.random.set_seed(0)
w = tf.Variable([1.0, 2.0])

# %% check
with tf.GradientTape() as tape:
    picked = tf.boolean_mask(w * 2.0, [False, False])  # cause: zero-gradient
    loss = tf.reduce_sum(picked)
result = tape.gradient(loss, w)
