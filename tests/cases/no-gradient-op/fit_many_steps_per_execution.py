"""A fitted model runs four steps in each call, and one branch is rounded."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
class Quantise(layers.Layer):
    def call(self, x):
        return keras.ops.round(x)  # cause: no-gradient-op


model = keras.Sequential([keras.Input((3,)), layers.Dense(4), Quantise(), layers.Dense(1)])
model.compile("adam", "mse", steps_per_execution=4)
x, y = np.random.normal(size=(40, 3)), np.ones((40, 1))
model.fit(x, y, batch_size=4, verbose=0)

# %% check
model.fit(x, y, batch_size=4, verbose=0, validation_data=(x, y))
result = model.get_weights()
