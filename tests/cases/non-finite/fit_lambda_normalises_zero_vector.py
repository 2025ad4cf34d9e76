"""A Lambda divides a ReLU's output by its norm."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
def unit(x):
    return x / keras.ops.sqrt(keras.ops.sum(x * x, axis=1, keepdims=True))  # cause: non-finite
model = keras.Sequential([keras.Input((2,)), layers.Dense(2), layers.Lambda(unit)])
model.compile("sgd", "mse", steps_per_execution=2)
x = np.random.rand(12, 2)
x[7] = 0
model.layers[0].bias.trainable = False

# %% check
model.fit(x, np.ones((12, 2)), batch_size=2, shuffle=False, verbose=0)
result = model.get_weights()
