"""A model has two heads and a loss for only one of them."""

import keras
import numpy as np
from keras import layers

keras.utils.set_random_seed(0)
x, y = np.random.normal(size=(16, 4)).astype("float32"), np.random.normal(size=(16, 1)).astype("float32")
inputs = keras.Input((4,))
trunk = layers.Dense(5, activation="tanh")(inputs)
model = keras.Model(inputs, {"price": layers.Dense(1)(trunk), "rooms": layers.Dense(1)(trunk)})
model.compile(optimizer="adam", loss={"price": "mse"})

# %% check
model.fit(x, {"price": y}, batch_size=8, verbose=0)  # cause: unused-source
result = model.get_weights()
