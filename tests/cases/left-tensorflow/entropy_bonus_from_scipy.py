"""A policy's entropy bonus comes from scipy.stats."""

import keras
import tensorflow as tf
from keras import layers
from scipy import stats

keras.utils.set_random_seed(0)
policy = keras.Sequential([keras.Input((3,)), layers.Dense(4, activation="softmax")])
states, advantages = tf.random.normal((6, 3)), tf.random.normal((6,))
actions = tf.constant([0, 3, 1, 2, 2, 0])

# %% check
with tf.GradientTape() as tape:
    chances = policy(states)
    surrogate = -tf.reduce_mean(tf.math.log(tf.gather(chances, actions, batch_dims=1)) * advantages)
    entropy = stats.entropy(chances, axis=1).mean()  # cause: left-tensorflow
    loss = surrogate - 0.1 * entropy
result = tape.gradient(loss, policy.trainable_variables)
