"""A compiled forward pass runs before the eager tape opens."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((3,)), layers.Dense(2)])
x, y = tf.random.normal((6, 3)), tf.random.normal((6, 2))
forward = tf.function(model)

# %% check
guess = forward(x)  # cause: outside-tape
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(guess - y))
result = tape.gradient(loss, model.trainable_variables)
