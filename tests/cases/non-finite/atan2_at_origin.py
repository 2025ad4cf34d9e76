"""The angle of a zero vector."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
point = tf.Variable([[0.0, 0.0], [1.0, 2.0]])

# %% check
with tf.GradientTape() as tape:
    angle = tf.atan2(point[:, 0], point[:, 1])  # cause: non-finite
    loss = tf.reduce_sum(angle**2)
result = tape.gradient(loss, point)
