"""A compiled loss picks constants by a condition."""
# raises: ValueError

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
def direction(truth, guess):
    return tf.where(guess * truth > 0, 0.0, 1.0)  # cause: no-gradient-op
model = keras.Sequential([keras.Input((3,)), layers.Dense(1)])
model.compile("adam", direction)

# %% check
model.fit(tf.data.Dataset.from_tensor_slices((tf.ones((8, 3)), tf.ones((8, 1)))).batch(4), verbose=0)
