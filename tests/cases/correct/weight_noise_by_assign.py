"""Noise is added to the weights before each step, and taken off after it."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w, x = tf.Variable([1.0, -2.0]), tf.constant([0.5, 0.2])

# %% check
for _ in range(3):
    noise = 0.1 * tf.math.reduce_std(w) * tf.random.normal((2,))
    w.assign_add(noise)
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum((w * x - 1) ** 2)
    gradient = tape.gradient(loss, w)
    w.assign_sub(noise + 0.1 * gradient)
result = w.numpy()
