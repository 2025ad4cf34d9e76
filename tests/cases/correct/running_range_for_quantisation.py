"""Fake quantisation keeps the running extremes of its input."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
dense, top = layers.Dense(4), tf.Variable(1.0, trainable=False)
x = tf.random.normal((8, 3))

# %% check
with tf.GradientTape() as tape:
    h = dense(x)
    top.assign(0.9 * top + 0.1 * tf.reduce_max(tf.abs(h)))
    scaled = h / top * 127
    loss = tf.reduce_mean(tf.square((scaled + tf.stop_gradient(tf.round(scaled) - scaled)) * top / 127 - 1))
result = tape.gradient(loss, dense.trainable_variables)
