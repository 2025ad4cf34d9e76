"""The tape is reset to save memory between the encoder and the decoder."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
encoder = keras.Sequential([keras.Input((5,)), layers.Dense(2)])
decoder = keras.Sequential([keras.Input((2,)), layers.Dense(5)])
x = tf.random.normal((6, 5))

# %% check
with tf.GradientTape() as tape:
    code = encoder(x)  # cause: outside-tape
    tape.reset()
    loss = tf.reduce_mean(tf.square(decoder(code) - x))
result = tape.gradient(loss, encoder.trainable_variables + decoder.trainable_variables)
