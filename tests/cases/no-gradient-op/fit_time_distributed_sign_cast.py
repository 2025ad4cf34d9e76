"""A stock wrapper runs a Lambda that casts to bool."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
binarise = layers.Lambda(lambda x: tf.cast(tf.cast(x, tf.bool), tf.float32))  # cause: no-gradient-op
model = keras.Sequential([keras.Input((3, 2)), layers.Conv1D(2, 1), layers.TimeDistributed(binarise), layers.Flatten(), layers.Dense(1)])
model.compile("sgd", "mse")

# %% check
model.fit(np.ones((4, 3, 2)), np.ones(4), verbose=0)
result = model.get_weights()
