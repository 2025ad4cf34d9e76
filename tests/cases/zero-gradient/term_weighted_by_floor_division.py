"""A warm-up weight is computed with //, so it stays zero and the auxiliary head never learns."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
trunk, main, auxiliary = layers.Dense(4, activation="tanh"), layers.Dense(1), layers.Dense(2)
x, y, extra = tf.random.normal((8, 3)), tf.random.normal((8, 1)), tf.random.normal((8, 2))

# %% check
for step in range(3):
    with tf.GradientTape() as tape:
        h = trunk(x)
        side = tf.reduce_mean(tf.square(auxiliary(h) - extra))
        weighted = (step // 10) * side  # cause: zero-gradient
        loss = tf.reduce_mean(tf.square(main(h) - y)) + weighted
    result = tape.gradient(loss, trunk.trainable_variables + main.trainable_variables + auxiliary.trainable_variables)
