"""The KL divergence to an old policy holds a term that is constant."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
policy, states = layers.Dense(3), tf.random.normal((8, 4))

# %% check
old = tf.nn.softmax(policy(states))
with tf.GradientTape() as tape:
    new = tf.nn.softmax(policy(states))
    divergence = tf.reduce_sum(old * tf.math.log(old)) - tf.reduce_sum(old * tf.math.log(new))
    loss = divergence - tf.reduce_mean(new[:, 0])
result = tape.gradient(loss, policy.trainable_variables)
