"""Scores outside 0 to 1 are given to a loss that expects probabilities."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
dense, x = layers.Dense(1, bias_initializer=keras.initializers.Constant(9.0)), tf.random.normal((6, 3))

# %% check
with tf.GradientTape() as tape:
    loss = keras.losses.binary_crossentropy(tf.zeros((6, 1)), dense(x))  # cause: logits-mismatch
result = tape.gradient(loss, dense.trainable_variables)
