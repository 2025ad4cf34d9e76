"""Weights are renormalised in place under the tape, before they are used."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w, x = tf.Variable([1.0, -2.0]), tf.constant([0.5, 0.2])

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        w.assign(w / tf.norm(w))
        loss = tf.reduce_sum(w * x)
    w.assign_sub(0.1 * tape.gradient(loss, w))
result = w.numpy()
