"""Class centres follow the features by a running update inside the tape."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
encoder, centres = layers.Dense(4), tf.Variable(tf.zeros((3, 4)), trainable=False)
x, labels = tf.random.normal((9, 5)), tf.range(9) % 3

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        features = encoder(x)
        own = tf.gather(centres, labels)
        centres.scatter_sub(tf.IndexedSlices(0.1 * (own - features), labels))
        loss = tf.reduce_mean(tf.square(features - own))
    result = tape.gradient(loss, encoder.trainable_variables)
