"""One of several listed loss terms is a rounded count."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
dense, x = layers.Dense(3), tf.random.normal((8, 4))

# %% check
with tf.GradientTape() as tape:
    out = dense(x)
    active = tf.reduce_sum(tf.round(tf.sigmoid(out)))  # cause: no-gradient-op
    loss = tf.reduce_sum(tf.stack([tf.reduce_mean(out**2), active]) * [1.0, 0.1])
result = tape.gradient(loss, dense.trainable_variables)
