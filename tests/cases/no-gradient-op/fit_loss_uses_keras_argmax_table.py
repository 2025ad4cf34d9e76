"""A loss looks up a cost by the predicted class, with `keras.ops`."""
# raises: ValueError

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
costs = np.array([[0.0, 1.0], [5.0, 0.0]], "float32")
class Cost(keras.losses.Loss):
    def call(self, truth, guess):
        chosen = keras.ops.one_hot(keras.ops.argmax(guess, axis=-1), 2)  # cause: no-gradient-op
        return keras.ops.sum(keras.ops.matmul(truth, costs) * chosen, axis=-1)
model = keras.Sequential([keras.Input((3,)), layers.Dense(2, "softmax")])
model.compile("adam", Cost(), jit_compile=True)

# %% check
model.fit(np.ones((8, 3)), np.eye(2)[[0, 1] * 4], verbose=0)
