"""An LSTM reads 200 steps, and only its last output is used."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((200, 2)), layers.LSTM(8), layers.Dense(1)])
model.compile("adam", "mse")

# %% check
model.fit(np.random.normal(size=(8, 200, 2)), np.ones(8), batch_size=4, verbose=0)
result = model.get_weights()
