"""A layer's own loss counts active units."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
class Sparse(layers.Layer):
    def call(self, x):
        self.add_loss(0.1 * tf.reduce_mean(tf.cast(x > 0.1, tf.float32)))  # cause: no-gradient-op
        return x
model = keras.Sequential([keras.Input((3,)), layers.Dense(4, "sigmoid"), Sparse(), layers.Dense(1)])
model.compile("sgd", "mse")

# %% check
model.fit(np.random.rand(8, 3), np.ones((8, 1)), verbose=0)
result = model.get_weights()
