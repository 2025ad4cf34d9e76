"""A VQ codebook is updated by a moving average and then read in the same tape."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
encoder, decoder = layers.Dense(3), layers.Dense(5)
codebook = tf.Variable(tf.random.normal((4, 3)), trainable=False)
x = tf.random.normal((16, 5))

# %% check
with tf.GradientTape() as tape:
    z = encoder(x)
    picks = tf.one_hot(tf.argmin(tf.reduce_sum(tf.square(z[:, None] - codebook), -1), 1), 4)
    means = tf.matmul(picks, z, transpose_a=True) / (tf.reduce_sum(picks, 0)[:, None] + 1e-3)
    codebook.assign(0.99 * codebook + 0.01 * means)
    quantised = picks @ codebook
    commitment = tf.reduce_mean(tf.square(z - tf.stop_gradient(quantised)))
    loss = tf.reduce_mean(tf.square(decoder(z + tf.stop_gradient(quantised - z)) - x)) + commitment
result = tape.gradient(loss, encoder.trainable_variables + decoder.trainable_variables)
