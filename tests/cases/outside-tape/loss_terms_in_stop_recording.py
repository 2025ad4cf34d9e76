"""A second term is computed while recording is paused."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w, x = tf.Variable([1.0, 2.0]), tf.constant([0.5, 0.2])

# %% check
with tf.GradientTape() as tape:
    fit = tf.reduce_sum((w * x - 1) ** 2)
    with tape.stop_recording():
        rough = tf.reduce_sum(tf.abs(w[1:] - w[:-1]))  # cause: outside-tape
    loss = fit + rough
result = tape.gradient(loss, w)
