"""A local NumPy matrix multiplies a tensor through its own `dot`."""

import numpy as np
import tensorflow as tf

tf.random.set_seed(0)
w = tf.Variable([1.0, 2.0])

def blur(signal):
    kernel = np.full((2, 2), 0.5, "float32")
    return kernel.dot(signal)  # cause: left-tensorflow

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(tf.square(blur(w * 2.0)))
result = tape.gradient(loss, w)
