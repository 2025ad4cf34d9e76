"""A Lambda inside a Sequential model computes in NumPy."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
def spectrum(x):
    return np.abs(np.fft.fft(x)).astype("float32")  # cause: left-tensorflow


class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.stages = [layers.Dense(4), layers.Lambda(spectrum), layers.Dense(1)]

    def call(self, x):
        for stage in self.stages:
            x = stage(x)
        return x


model, x = Net(), tf.random.normal((2, 3))

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(model(x))
result = tape.gradient(loss, model.trainable_variables)
