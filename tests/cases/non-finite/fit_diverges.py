"""A learning rate that is far too high sends a fit to Inf."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((3,)), layers.Dense(8), layers.Dense(1)])
model.compile(keras.optimizers.SGD(50.0), "mse")
x, y = np.random.normal(size=(64, 3)), np.random.normal(size=(64, 1))

# %% check
model.fit(x, y, batch_size=4, verbose=0)  # cause: non-finite
result = model.get_weights()
