"""Focal weights are constants on purpose."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((4,)), layers.Dense(1)])
x, y = tf.random.normal((8, 4)), tf.cast(tf.random.uniform((8, 1)) > 0.5, tf.float32)

# %% check
with tf.GradientTape() as tape:
    logits = model(x)
    weights = np.abs(y - tf.sigmoid(logits)) ** 2
    loss = tf.reduce_sum(weights * tf.nn.sigmoid_cross_entropy_with_logits(y, logits)) / weights.sum()
result = tape.gradient(loss, model.trainable_variables)
