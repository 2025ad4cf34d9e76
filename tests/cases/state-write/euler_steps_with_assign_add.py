"""A position is integrated in place, and the last force still has a gradient."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
k, position = tf.Variable(0.5), tf.Variable([1.0, 2.0], trainable=False)

# %% check
with tf.GradientTape() as tape:
    for _ in range(3):
        force = -k * position
        position.assign_add(0.1 * force)  # cause: state-write
    loss = tf.reduce_sum((position + 0.1 * force) ** 2)
result = tape.gradient(loss, k)
