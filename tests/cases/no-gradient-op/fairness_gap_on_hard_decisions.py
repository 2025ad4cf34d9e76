"""A fairness term compares thresholded rates."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((3,)), layers.Dense(1, "sigmoid")])
x, y = tf.random.normal((8, 3)), tf.ones((8, 1))

# %% check
with tf.GradientTape() as tape:
    p = model(x)
    decided = tf.round(p)  # cause: no-gradient-op
    gap = tf.abs(tf.reduce_mean(decided[:4]) - tf.reduce_mean(decided[4:]))
    loss = tf.reduce_mean(keras.losses.binary_crossentropy(y, p)) + gap
result = tape.gradient(loss, model.trainable_variables)
