"""A policy is trained on states that its own earlier actions led to."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
policy = keras.Sequential([keras.Input((2,)), layers.Dense(2)])

# %% check
state, states, returns = np.ones((1, 2), "float32"), [], []
for _ in range(4):
    states.append(state)
    state = state + 0.1 * policy(state).numpy()
    returns.append(-float(np.sum(state**2)))
with tf.GradientTape() as tape:
    mean = policy(np.concatenate(states))
    log_probability = -tf.reduce_sum(tf.square(mean - 0.3), 1)
    loss = -tf.reduce_mean(log_probability * np.array(returns, "float32"))
result = tape.gradient(loss, policy.trainable_variables)
