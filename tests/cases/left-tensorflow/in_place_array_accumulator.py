"""A tensor is added in place to an array."""

import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([1.0, 2.0])

# %% check
with tf.GradientTape() as tape:
    total = np.zeros(2, np.float32)
    for scale in (1.0, 2.0):
        total[:] = total + w * scale  # cause: left-tensorflow
    loss = tf.reduce_sum(tf.square(total))
result = tape.gradient(loss, w)
