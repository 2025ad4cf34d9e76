"""Reweighted L1: the weights come from the current values, before the tape."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w, x = tf.Variable([1.0, -2.0]), tf.constant([0.5, 0.2])

# %% check
for _ in range(3):
    scale = tf.stop_gradient(1 / (tf.abs(w) + 0.1))
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum((w * x - 1) ** 2) + tf.reduce_sum(scale * tf.abs(w))
    w.assign_sub(0.01 * tape.gradient(loss, w))
result = w.numpy()
