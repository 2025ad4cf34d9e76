"""A linear SimpleRNN with a large recurrent kernel, under a stock fit."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
rnn = layers.SimpleRNN(3, activation=None, recurrent_initializer=keras.initializers.Orthogonal(2.0))
model = keras.Sequential([keras.Input((30, 1)), rnn])
model.compile(keras.optimizers.SGD(0.0), "mae")

# %% check
model.fit(np.ones((4, 30, 1)), np.ones((4, 3)), verbose=0)  # cause: exploding
result = model.get_weights()
