"""An angular loss meets a cosine of exactly one."""

import tensorflow as tf

direction = tf.Variable([[1.0, 0.0], [0.6, 0.8]], name="direction")
wanted = tf.constant([[1.0, 0.0], [0.0, 1.0]])

# %% check
with tf.GradientTape() as tape:
    cosine = tf.reduce_sum(direction * wanted, axis=1)
    angle = tf.acos(cosine)  # cause: non-finite
    loss = tf.reduce_mean(angle)
result = tape.gradient(loss, direction)
