"""A layer writes its output into a weight and returns the weight."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
class Memory(layers.Layer):
    def build(self, shape):
        self.last = self.add_weight(shape=(4, shape[-1]), trainable=False)

    def call(self, x):
        self.last.assign(x)  # cause: state-write
        return self.last * 1.0


model = keras.Sequential([keras.Input((3,), batch_size=4), layers.Dense(4), Memory(), layers.Dense(1)])
model.compile("adam", "mse")

# %% check
model.fit(np.ones((8, 3)), np.ones((8, 1)), batch_size=4, verbose=0)
result = model.get_weights()
