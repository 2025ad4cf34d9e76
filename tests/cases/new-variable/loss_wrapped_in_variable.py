"""Per-sample losses are gathered into a tf.Variable, as one would into an array."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((3,)), layers.Dense(1)])
x, y = tf.random.normal((4, 3)), tf.random.normal((4,))

# %% check
with tf.GradientTape() as tape:
    guesses = model(x)
    errors = [tf.abs(guesses[i, 0] - y[i]) for i in range(4)]
    per_sample = tf.Variable(errors)  # cause: new-variable
    loss = tf.reduce_mean(per_sample)
result = tape.gradient(loss, model.trainable_variables)
