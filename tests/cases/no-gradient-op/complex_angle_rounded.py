"""A phase is rounded to whole turns."""

import tensorflow as tf

tf.random.set_seed(0)
z = tf.Variable(tf.complex([1.0, 2.0], [0.5, -1.0]))

# %% check
with tf.GradientTape() as tape:
    turns = tf.math.ceil(tf.math.angle(z))  # cause: no-gradient-op
    loss = tf.reduce_sum(turns)
result = tape.gradient(loss, z)
