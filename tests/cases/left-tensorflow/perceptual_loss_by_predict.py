"""Super-resolution gets the features for its perceptual term from predict."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
upscaler = keras.Sequential([keras.Input((4,)), layers.Dense(8)])
perceiver = keras.Sequential([keras.Input((8,)), layers.Dense(5, activation="tanh")])
small, large = tf.random.normal((6, 4)), tf.random.normal((6, 8))

# %% check
with tf.GradientTape() as tape:
    guess = upscaler(small)
    seen = perceiver.predict(guess, verbose=0)  # cause: left-tensorflow
    perceptual = tf.reduce_mean(tf.square(perceiver(large) - seen))
    loss = tf.reduce_mean(tf.abs(guess - large)) + 0.5 * perceptual
result = tape.gradient(loss, upscaler.trainable_variables)
