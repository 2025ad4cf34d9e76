"""A mask selects nothing, so the sum is a constant."""

import tensorflow as tf

tf.random.set_seed(0)
w = tf.Variable([1.0, 2.0])

# %% check
with tf.GradientTape() as tape:
    picked = tf.boolean_mask(w * 2.0, [False, False])
    loss = tf.reduce_sum(picked)  # cause: zero-gradient
result = tape.gradient(loss, w)
