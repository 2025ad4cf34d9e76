"""A sparse autoencoder penalises the number of active units."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
encoder, decoder = layers.Dense(6, activation="relu"), layers.Dense(4)
x = tf.random.normal((8, 4))

# %% check
with tf.GradientTape() as tape:
    code = encoder(x)
    active = tf.math.count_nonzero(code, dtype=tf.float32)  # cause: no-gradient-op
    loss = tf.reduce_mean(tf.square(decoder(code) - x)) + 0.05 * active
result = tape.gradient(loss, encoder.trainable_variables + decoder.trainable_variables)
