"""A gradient reversal layer under a stock fit with two outputs."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
@tf.custom_gradient
def reverse(x):
    return tf.identity(x), lambda dy: -dy
inputs = keras.Input((3,))
hidden = layers.Dense(4, "tanh")(inputs)
model = keras.Model(inputs, [layers.Dense(1)(hidden), layers.Dense(1)(layers.Lambda(reverse)(hidden))])
model.compile("adam", ["mse", "mse"], loss_weights=[1.0, 0.1])

# %% check
model.fit(np.random.rand(8, 3), [np.ones(8), np.zeros(8)], batch_size=4, verbose=0)
result = model.get_weights()
