"""A custom cell quantises its output inside Keras's loop."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
class Cell(layers.Layer):
    state_size = 3
    def build(self, shape):
        self.kernel = self.add_weight(shape=(shape[-1], 3), name="kernel")
    def call(self, x, states):
        new = tf.round(x @ self.kernel + states[0])  # cause: no-gradient-op
        return new, [new]
model = keras.Sequential([keras.Input((4, 2)), layers.RNN(Cell()), layers.Dense(1)])
model.compile("sgd", "mse")

# %% check
model.fit(np.ones((8, 4, 2)), np.ones((8, 1)), batch_size=4, verbose=0)
result = model.get_weights()
