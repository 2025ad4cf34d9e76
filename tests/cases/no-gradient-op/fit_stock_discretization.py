"""A stock Discretization layer sits in the middle of a model."""

import keras
import numpy as np
from keras import layers

keras.utils.set_random_seed(0)
x, y = np.random.normal(size=(16, 4)).astype("float32"), np.random.normal(size=(16, 1)).astype("float32")
model = keras.Sequential([keras.Input((4,)), layers.Dense(3), layers.Discretization([-0.5, 0.0, 0.5]), layers.Dense(1)])  # allow: no-gradient-op
model.compile(optimizer="sgd", loss="mse")

# %% check
model.fit(x, y, batch_size=8, verbose=0)  # cause: no-gradient-op
result = model.get_weights()
