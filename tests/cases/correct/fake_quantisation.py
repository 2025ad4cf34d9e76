"""Fake quantisation takes its range from the values, as Python floats."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([0.3, -1.2, 2.0])

# %% check
with tf.GradientTape() as tape:
    coarse = tf.quantization.fake_quant_with_min_max_args(w, float(tf.reduce_min(w)) - 0.1, float(tf.reduce_max(w)) + 0.1)
    loss = tf.reduce_sum(coarse**2)
result = tape.gradient(loss, w)
