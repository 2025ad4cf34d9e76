# A mask that is all zeros is passed to `tf.multiply`.
# says: `valid`
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
w = tf.Variable([0.5, 1.0, 2.0])
lengths = tf.constant([0.0, 0.0, 0.0])

# %% check
valid = tf.cast(lengths > 0, tf.float32)
with tf.GradientTape() as tape:
    errors = (w - 3) ** 2
    loss = tf.reduce_sum(tf.multiply(errors, valid))  # cause: zero-gradient
result = tape.gradient(loss, w)
