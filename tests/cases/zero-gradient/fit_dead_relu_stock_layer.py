"""A stock layer's bias starts far below zero."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((3,)), layers.Dense(4, "relu", bias_initializer=keras.initializers.Constant(-20)), layers.Dense(1)])
model.compile("adam", "mse", jit_compile=True)
model.fit(np.ones((4, 3)), np.ones(4), verbose=0)

# %% check
model.fit(np.random.rand(8, 3), np.ones(8), batch_size=4, verbose=0)  # cause: zero-gradient
result = model.get_weights()
