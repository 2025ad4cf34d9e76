"""A loss uses features that were computed once, eagerly."""
# raises: ValueError

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((3,)), layers.Dense(2)])
x = tf.random.normal((4, 3))
features = model(x)  # cause: outside-tape
model.compile("adam", lambda truth, guess: tf.reduce_mean(tf.square(features - truth)))

# %% check
model.fit(x, np.ones((4, 2)), verbose=0)
