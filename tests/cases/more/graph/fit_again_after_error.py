"""The user has already seen the fit fail, and runs it again."""
# raises: ValueError

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
def error_rate(truth, guess):
    return tf.cast(tf.sign(tf.round(guess)) != truth, tf.float32)  # cause: no-gradient-op


model = keras.Sequential([keras.Input((3,)), layers.Dense(1)])
model.compile("adam", error_rate)
x, y = np.random.normal(size=(8, 3)), np.ones((8, 1))
try:
    model.fit(x, y, batch_size=2, verbose=0)
except ValueError:
    pass

# %% check
model.fit(x, y, batch_size=2, verbose=0)
