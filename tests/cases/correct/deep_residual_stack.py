"""Thirty residual blocks keep the gradient's size, beside inputs of very different scales."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
blocks = [keras.Sequential([keras.Input((6,)), layers.LayerNormalization(), layers.Dense(6, activation="gelu")]) for _ in range(30)]
tiny_gain = tf.Variable(1.0, name="tiny_gain")
x, y = tf.random.normal((8, 6)), tf.random.normal((8, 6))

# %% check
with tf.GradientTape() as tape:
    h = x + tiny_gain * 1e-9 * y
    for block in blocks:
        h = h + 0.2 * block(h)
    loss = tf.reduce_mean(tf.square(h - y))
result = tape.gradient(loss, [tiny_gain] + [w for block in blocks for w in block.trainable_variables])
