"""A value goes through `keras.ops.convert_to_numpy`."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
dense, x = layers.Dense(2), tf.random.normal((3, 2))

# %% check
with tf.GradientTape() as tape:
    out = keras.ops.convert_to_numpy(dense(x))  # cause: left-tensorflow
    loss = keras.ops.mean(keras.ops.square(out))
result = tape.gradient(loss, dense.trainable_variables)
