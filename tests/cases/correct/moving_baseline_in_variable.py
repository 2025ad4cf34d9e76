"""REINFORCE updates its baseline inside the tape."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
policy, baseline = layers.Dense(3), tf.Variable(0.0, trainable=False)
states = tf.random.normal((8, 4))

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        logits = policy(states)
        actions = tf.random.categorical(logits, 1)[:, 0]
        reward = tf.cast(actions == 1, tf.float32)
        baseline.assign(0.9 * baseline + 0.1 * tf.reduce_mean(reward))
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(actions, logits) * (reward - baseline))
    result = tape.gradient(loss, policy.trainable_variables)
