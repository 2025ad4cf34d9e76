"""A GRU reads 60 steps, eagerly."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((60, 2)), layers.GRU(8), layers.Dense(1)])

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean((model(tf.random.normal((4, 60, 2))) - 1) ** 2)
result = tape.gradient(loss, model.trainable_variables)
