"""Soft labels come from the model's own earlier predictions."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((4,)), layers.Dense(3)])
x, y = tf.random.normal((8, 4)), tf.range(8) % 3

# %% check
soft = tf.nn.softmax(model.predict(x, verbose=0) / 2)
with tf.GradientTape() as tape:
    logits = model(x + 0.1)
    loss = tf.reduce_mean(keras.losses.kl_divergence(soft, tf.nn.softmax(logits / 2)))
    loss += tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, logits))
result = tape.gradient(loss, model.trainable_variables)
