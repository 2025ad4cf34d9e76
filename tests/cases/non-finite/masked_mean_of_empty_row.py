"""A masked mean divides by the length of a sequence that is all padding."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
table = layers.Embedding(9, 3)
tokens = tf.constant([[4, 2, 0], [0, 0, 0], [7, 0, 0]])

# %% check
with tf.GradientTape() as tape:
    present = tf.cast(tokens > 0, tf.float32)[..., None]
    summed = tf.reduce_sum(table(tokens) * present, axis=1)
    pooled = summed / tf.reduce_sum(present, axis=1)  # cause: non-finite
    loss = tf.reduce_mean(tf.square(pooled - 1.0))
result = tape.gradient(loss, table.trainable_variables)
