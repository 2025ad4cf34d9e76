"""A penalty is computed from `get_weights`."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
dense = layers.Dense(2)
dense.build((None, 3))

# %% check
with tf.GradientTape() as tape:
    kernel, bias = dense.get_weights()  # cause: left-tensorflow
    loss = tf.reduce_sum(tf.square(kernel)) + tf.reduce_sum(tf.square(bias - 1))
result = tape.gradient(loss, dense.trainable_variables)
