"""A variational autoencoder computes its KL term with NumPy functions."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
encoder = keras.Sequential([keras.Input((6,)), layers.Dense(4)])
decoder = keras.Sequential([keras.Input((2,)), layers.Dense(6)])
x = tf.random.normal((8, 6))

# %%
def kl_divergence(mean, log_var):
    return -0.5 * np.mean(1.0 + np.asarray(log_var) - np.square(mean) - np.exp(log_var))  # cause: left-tensorflow

# %% check
with tf.GradientTape() as tape:
    mean, log_var = tf.split(encoder(x), 2, axis=1)
    z = mean + tf.exp(0.5 * log_var) * tf.random.normal((8, 2))
    loss = tf.reduce_mean(tf.square(decoder(z) - x)) + kl_divergence(mean, log_var)
result = tape.gradient(loss, encoder.trainable_variables + decoder.trainable_variables)
