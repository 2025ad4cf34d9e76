"""A NumPy function has a gradient of its own."""

import numpy as np
import tensorflow as tf

tf.random.set_seed(0)
w = tf.Variable([0.3, 1.7])

@tf.custom_gradient
def sine(x):
    return tf.constant(np.sin(x.numpy())), lambda upstream: upstream * np.cos(x.numpy())

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(sine(w * 2.0)) + tf.reduce_sum(w)
result = tape.gradient(loss, w)
