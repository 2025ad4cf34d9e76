"""Predictions go through a Python list and `statistics`."""

import statistics
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([1.0, 2.0, 3.0])

# %% check
with tf.GradientTape() as tape:
    errors = (w - 1.0) ** 2
    values = errors.numpy().tolist()  # cause: left-tensorflow
    loss = tf.convert_to_tensor(statistics.fmean(values))
result = tape.gradient(loss, w)
