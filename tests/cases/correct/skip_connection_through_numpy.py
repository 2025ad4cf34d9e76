"""One branch of a residual block is computed in NumPy."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
first, second, x = layers.Dense(4), layers.Dense(4), tf.random.normal((8, 4))

# %% check
with tf.GradientTape() as tape:
    hidden = first(x)
    smooth = np.tanh(hidden)  # allow: left-tensorflow
    loss = tf.reduce_mean(tf.square(second(hidden) + smooth))
result = tape.gradient(loss, first.trainable_variables + second.trainable_variables)
