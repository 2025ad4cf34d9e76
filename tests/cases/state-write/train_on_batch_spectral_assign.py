"""A layer stores its normalised kernel in a second weight and multiplies by that."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
x, y = np.random.normal(size=(8, 4)).astype("float32"), np.random.normal(size=(8, 1)).astype("float32")

# %%
class Normalised(layers.Layer):
    def build(self, shape):
        self.raw = self.add_weight(shape=(shape[-1], 3), name="raw")
        self.unit = self.add_weight(shape=(shape[-1], 3), trainable=False, name="unit")

    def call(self, h):
        self.unit.assign(tf.math.l2_normalize(self.raw, axis=0))  # cause: state-write
        return h @ self.unit


model = keras.Sequential([keras.Input((4,)), Normalised(), layers.Dense(1)])
model.compile(optimizer="sgd", loss="mse")

# %% check
for step in range(3):
    model.train_on_batch(x, y)
result = model.get_weights()
