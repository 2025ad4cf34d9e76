"""The loss is the number that `evaluate` returns."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((2,)), layers.Dense(1)])
model.compile(loss="mse")
x, y = tf.Variable(tf.random.normal((4, 2))), tf.random.normal((4, 1))

# %% check
with tf.GradientTape() as tape:
    loss = tf.constant(model.evaluate(x * 1.0, y, verbose=0))  # cause: left-tensorflow
result = tape.gradient(loss, x)
