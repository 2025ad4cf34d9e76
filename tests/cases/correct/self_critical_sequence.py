"""A greedy decode is the baseline for a sampled one."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((3,)), layers.Dense(4)])
x = tf.random.normal((8, 3))
def reward(tokens):
    return np.array([float(token == 2) - 0.1 * token for token in tokens.numpy()], "float32")

# %% check
with tf.GradientTape() as tape:
    logits = model(x)
    sampled = tf.random.categorical(logits, 1)[:, 0]
    advantage = reward(sampled) - reward(tf.argmax(logits, 1))
    loss = tf.reduce_mean(advantage * tf.nn.sparse_softmax_cross_entropy_with_logits(sampled, logits))
result = tape.gradient(loss, model.trainable_variables)
