"""A GRU reads 60 steps under XLA."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((60, 2)), layers.GRU(8), layers.Dense(1)])
model.compile("adam", "mse", jit_compile=True)

# %% check
model.fit(np.random.normal(size=(8, 60, 2)), np.ones(8), batch_size=4, verbose=0)
result = model.get_weights()
