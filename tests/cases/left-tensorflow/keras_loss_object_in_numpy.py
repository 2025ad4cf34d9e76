"""A Keras loss subclass computes in NumPy."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
class Correlation(keras.losses.Loss):
    def call(self, truth, guess):
        return -np.corrcoef(truth[:, 0], guess[:, 0])[0, 1]  # cause: left-tensorflow


dense, x, y = layers.Dense(1), tf.random.normal((6, 3)), tf.random.normal((6, 1))

# %% check
with tf.GradientTape() as tape:
    loss = Correlation()(y, dense(x))
result = tape.gradient(loss, dense.trainable_variables)
