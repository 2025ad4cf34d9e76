"""A wave-equation network joins x and t before the tape that watches them opens."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((2,)), layers.Dense(8, activation="tanh"), layers.Dense(1)])
x, t = tf.random.uniform((10, 1)), tf.random.uniform((10, 1))

# %% check
inputs = tf.concat([x, t], axis=1)  # cause: outside-tape
with tf.GradientTape() as tape:
    tape.watch([x, t])
    u = net(inputs)
result = tape.gradient(u, [x, t])
