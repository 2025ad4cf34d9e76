"""`np.vectorize` wraps a scalar activation."""

import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([1.0, -2.0])
spiky = np.vectorize(lambda value: value if value > 0 else 0.1 * value, otypes=[np.float32])

# %% check
with tf.GradientTape() as tape:
    hidden = spiky(w * 2)  # cause: left-tensorflow
    loss = tf.reduce_sum(tf.square(hidden))
result = tape.gradient(loss, w)
