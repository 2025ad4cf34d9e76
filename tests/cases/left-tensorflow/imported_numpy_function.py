"""A function imported from NumPy by name is mapped over the rows."""

import tensorflow as tf

tf.random.set_seed(0)
from numpy import sinc

w = tf.Variable([[0.1, 0.2], [0.3, 0.4]])

# %% check
with tf.GradientTape() as tape:
    rows = list(map(sinc, tf.unstack(w * 2.0)))  # cause: left-tensorflow
    loss = tf.reduce_sum(tf.stack(rows))
result = tape.gradient(loss, w)
