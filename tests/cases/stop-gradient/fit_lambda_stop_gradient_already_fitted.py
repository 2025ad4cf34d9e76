"""A leftover Lambda detaches the encoder of a model that an earlier cell has fitted."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
x, y = np.random.normal(size=(16, 4)).astype("float32"), np.random.normal(size=(16, 1)).astype("float32")

# %%
inputs = keras.Input((4,))
hidden = layers.Dense(5, activation="tanh", name="encoder")(inputs)
hidden = layers.Lambda(lambda h: tf.stop_gradient(h))(hidden)  # cause: stop-gradient
model = keras.Model(inputs, layers.Dense(1)(hidden))
model.compile(optimizer="adam", loss="mse")
model.fit(x, y, batch_size=8, verbose=0)

# %% check
model.fit(x, y, batch_size=8, epochs=2, verbose=0)
result = model.get_weights()
