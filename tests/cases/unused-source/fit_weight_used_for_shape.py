"""A layer's scale is only used for its shape."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
class Scale(layers.Layer):
    def build(self, shape):
        self.gain = self.add_weight(shape=(shape[-1],), initializer="ones", name="gain")
    def call(self, x):
        return x * tf.ones_like(self.gain)
model = keras.Sequential([keras.Input((3,)), layers.Dense(2), Scale()])
model.compile("adam", "mse")

# %% check
model.fit(np.ones((8, 3)), np.ones((8, 2)), verbose=0)  # cause: unused-source
result = model.get_weights()
