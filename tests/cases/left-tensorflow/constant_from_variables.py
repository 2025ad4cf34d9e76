"""A matrix is put together with `tf.constant`."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
a, b = tf.Variable(1.0), tf.Variable(2.0)

# %% check
with tf.GradientTape() as tape:
    matrix = tf.constant([[a.numpy(), 0.0], [0.0, 1.0]])  # cause: left-tensorflow
    loss = tf.reduce_sum(matrix @ matrix) * b
result = tape.gradient(loss, [a, b])
