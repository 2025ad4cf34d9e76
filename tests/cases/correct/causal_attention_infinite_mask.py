"""Causal attention masks with -inf, and the bias of its keys cancels in the softmax."""
# compiles: yes

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
query, key, value = layers.Dense(4), layers.Dense(4), layers.Dense(4)
tokens = tf.random.normal((2, 5, 4))
allowed = tf.linalg.band_part(tf.ones((5, 5)), -1, 0) > 0

# %% check
with tf.GradientTape() as tape:
    scores = tf.matmul(query(tokens), key(tokens), transpose_b=True) / 2.0
    weights = tf.nn.softmax(tf.where(allowed, scores, -np.inf))
    loss = tf.reduce_mean(tf.square(weights @ value(tokens) - tokens))
result = tape.gradient(loss, query.trainable_variables + key.trainable_variables + value.trainable_variables)
