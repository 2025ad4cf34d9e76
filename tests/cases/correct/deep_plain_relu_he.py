"""Thirty ReLU layers with a matching initialiser."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((16,)), *[layers.Dense(16, "relu", kernel_initializer="he_normal") for _ in range(30)], layers.Dense(1)])

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean((model(tf.random.normal((16, 16))) - 1) ** 2)
result = tape.gradient(loss, model.trainable_variables)
