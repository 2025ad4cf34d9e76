"""A penalty on the distinct levels of a signal goes through tf.unique."""
# raises: LookupError

import tensorflow as tf

levels = tf.Variable([0.5, 1.5, 0.5, 2.0], name="levels")

# %% check
with tf.GradientTape() as tape:
    distinct, _ = tf.unique(levels * 2.0)  # cause: no-gradient-op
    loss = tf.reduce_sum(tf.square(distinct))
result = tape.gradient(loss, levels)
