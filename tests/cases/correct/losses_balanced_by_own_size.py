"""Two task losses are each divided by their own detached value."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
trunk, first, second = layers.Dense(5, activation="tanh"), layers.Dense(1), layers.Dense(1)
x, a, b = tf.random.normal((8, 3)), tf.random.normal((8, 1)), 100.0 * tf.random.normal((8, 1))

# %% check
with tf.GradientTape() as tape:
    h = trunk(x)
    small, large = tf.reduce_mean(tf.square(first(h) - a)), tf.reduce_mean(tf.square(second(h) - b))
    loss = small / tf.stop_gradient(small) + large / float(large)
result = tape.gradient(loss, trunk.trainable_variables + first.trainable_variables + second.trainable_variables)
