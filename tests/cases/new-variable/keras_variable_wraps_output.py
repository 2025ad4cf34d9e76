"""An output is wrapped in a Keras variable."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
dense, x = layers.Dense(2), tf.random.normal((3, 2))

# %% check
with tf.GradientTape() as tape:
    out = keras.Variable(dense(x))  # cause: new-variable
    loss = tf.reduce_sum(out * 2.0)
result = tape.gradient(loss, dense.trainable_variables)
