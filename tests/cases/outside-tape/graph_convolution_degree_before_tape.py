"""Learned edge weights are normalised before the tape, and also used raw."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
edges, x = tf.Variable(tf.random.uniform((3, 3)) + 0.1), tf.random.normal((3, 2))

# %% check
degree = tf.reduce_sum(edges, axis=1, keepdims=True)  # cause: outside-tape
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(((edges / degree) @ x) ** 2)
result = tape.gradient(loss, edges)
