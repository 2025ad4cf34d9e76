"""A custom layer returns a NumPy array to the stock layer after it."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
class Spectrum(layers.Layer):
    def call(self, x):
        return np.abs(np.fft.fft(x)).astype("float32")  # cause: left-tensorflow


first, spectrum, last = layers.Dense(4), Spectrum(), layers.Dense(1)
x = tf.random.normal((2, 3))

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(last(spectrum(first(x))))
result = tape.gradient(loss, first.trainable_variables + last.trainable_variables)
