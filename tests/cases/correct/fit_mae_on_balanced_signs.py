"""With a mean absolute error, the last bias's gradient can cancel exactly."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((2,)), layers.Dense(3, "tanh"), layers.Dense(1)])
model.compile("sgd", "mae")

# %% check
model.fit(np.random.rand(4, 2), np.array([9.0, -9.0, 9.0, -9.0]), epochs=8, verbose=0)
result = model.get_weights()
