"""A tower of sigmoid layers trains under fit, and its first layers get next to nothing."""

import keras
import numpy as np
from keras import layers

keras.utils.set_random_seed(0)
x, y = np.random.normal(size=(16, 6)).astype("float32"), np.random.normal(size=(16, 1)).astype("float32")
model = keras.Sequential([keras.Input((6,)), *[layers.Dense(6, activation="sigmoid") for _ in range(16)], layers.Dense(1)])
model.compile(optimizer="sgd", loss="mse")

# %% check
model.fit(x, y, batch_size=8, epochs=2, verbose=0)  # cause: vanishing
result = model.get_weights()
