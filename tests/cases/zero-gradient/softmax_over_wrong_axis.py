"""Attention pooling normalises its scores over an axis of length one."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
scorer, head = layers.Dense(1, use_bias=False), layers.Dense(1)
frames, y = tf.random.normal((4, 6, 3)), tf.random.normal((4, 1))

# %% check
with tf.GradientTape() as tape:
    scores = scorer(frames)
    attention = tf.nn.softmax(scores, axis=-1)  # cause: zero-gradient
    pooled = tf.reduce_sum(attention * frames, axis=1)
    loss = tf.reduce_mean(tf.square(head(pooled) - y))
result = tape.gradient(loss, scorer.trainable_variables + head.trainable_variables)
