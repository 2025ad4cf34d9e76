"""Generalised advantages come from the critic's own values, in NumPy, inside the tape."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
body = layers.Dense(8, "tanh")
inputs = keras.Input((3,))
hidden = body(inputs)
model = keras.Model(inputs, [layers.Dense(2)(hidden), layers.Dense(1)(hidden)])
states, rewards, actions = tf.random.normal((6, 3)), np.random.rand(6), np.random.randint(0, 2, 6)

# %% check
with tf.GradientTape() as tape:
    logits, values = model(states)
    estimates = np.append(values.numpy()[:, 0], 0.0)
    advantages, running = np.zeros(6, np.float32), 0.0
    for t in reversed(range(6)):
        running = rewards[t] + 0.9 * estimates[t + 1] - estimates[t] + 0.8 * running
        advantages[t] = running
    returns = advantages + estimates[:-1].astype("float32")
    surprise = tf.nn.sparse_softmax_cross_entropy_with_logits(actions, logits)
    loss = tf.reduce_mean(surprise * advantages) + 0.5 * tf.reduce_mean((returns - values[:, 0]) ** 2)
result = tape.gradient(loss, model.trainable_variables)
