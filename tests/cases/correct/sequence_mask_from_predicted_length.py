"""A mask made from one head weights another head's loss."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
body, x, y = layers.Dense(6), tf.random.normal((4, 3)), tf.random.normal((4, 6))

# %% check
with tf.GradientTape() as tape:
    out = body(x)
    errors = tf.square(out - y)
    hardest = tf.cast(errors > np.percentile(errors.numpy(), 50), tf.float32)
    loss = tf.reduce_sum(errors * hardest) / tf.reduce_sum(hardest)
result = tape.gradient(loss, body.trainable_variables)
