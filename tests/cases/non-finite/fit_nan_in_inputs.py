"""The training data holds a NaN."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((3,)), layers.Dense(4, "relu"), layers.Dense(1)])
model.compile("adam", "mse")
x = np.random.rand(16, 3)
x[9, 1] = np.nan

# %% check
model.fit(x, np.ones(16), batch_size=4, shuffle=False, verbose=0)  # cause: non-finite
result = model.get_weights()
