"""Python's `max` picks the constant, so the target holds no variable."""

import tensorflow as tf

tf.random.set_seed(0)
w = tf.Variable(-1.0)

# %% check
with tf.GradientTape() as tape:
    loss = max(tf.constant(0.0), w * 2.0)
result = tape.gradient(loss, w)  # cause: unused-source
