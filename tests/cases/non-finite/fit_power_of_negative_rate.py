"""A Poisson loss under fit raises a linear output, which can be negative, to a fractional power."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
x = np.random.normal(size=(16, 3)).astype("float32")
counts = np.random.poisson(2.0, (16, 1)).astype("float32")

# %%
def root_poisson(y_true, y_pred):
    rate = y_pred**1.5  # cause: non-finite
    return tf.reduce_mean(rate - y_true * tf.math.log(rate), axis=-1)


model = keras.Sequential([keras.Input((3,)), layers.Dense(1)])
model.compile(optimizer="adam", loss=root_poisson)

# %% check
model.fit(x, counts, batch_size=8, epochs=2, verbose=0)
result = model.get_weights()
