# A reward of the hard choice is compared with a running baseline.
# compiles: yes
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
policy, baseline = layers.Dense(3), tf.Variable(0.0, trainable=False)
x, payoffs = tf.random.normal((6, 2)), tf.constant([0.0, 1.0, 3.0])

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        choice = tf.argmax(policy(x), 1)  # cause: no-gradient-op
        reward = tf.gather(payoffs, choice)
        baseline.assign(0.9 * baseline + 0.1 * tf.reduce_mean(reward))
        loss = -tf.reduce_mean(reward - baseline)
    result = tape.gradient(loss, policy.trainable_variables)
