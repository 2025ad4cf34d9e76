"""Attention masks with -inf, and one query may attend to nothing at all."""
# compiles: yes

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
project = layers.Dense(3)
tokens = tf.random.normal((3, 3))
bias = tf.constant([[0.0, 0.0, -np.inf], [0.0, 0.0, -np.inf], [-np.inf, -np.inf, -np.inf]])

# %% check
with tf.GradientTape() as tape:
    q = project(tokens)
    weights = tf.nn.softmax(q @ tf.transpose(tokens) + bias)  # cause: non-finite
    loss = tf.reduce_sum(tf.square(weights @ tokens)[:2])
result = tape.gradient(loss, project.trainable_variables)
