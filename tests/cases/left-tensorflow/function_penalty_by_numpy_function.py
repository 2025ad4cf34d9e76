"""A compiled step adds a penalty from `numpy_function`."""

import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([1.0, 2.0])
@tf.function
def step():
    with tf.GradientTape() as tape:
        penalty = tf.numpy_function(np.linalg.norm, [w], tf.float32)  # cause: left-tensorflow
        loss = tf.reduce_sum(w**2) + penalty
    return tape.gradient(loss, w)
step()

# %% check
result = step()
