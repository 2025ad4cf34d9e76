"""A regulariser's value is computed when the loss is defined."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((3,)), layers.Dense(2)])
decay = tf.reduce_sum(tf.square(model.layers[0].kernel))  # cause: outside-tape
def loss_of(truth, guess):
    return tf.reduce_mean((truth - guess) ** 2) + 0.1 * decay
model.compile("sgd", loss_of)

# %% check
model.fit(np.ones((8, 3)), np.ones((8, 2)), verbose=0)
result = model.get_weights()
