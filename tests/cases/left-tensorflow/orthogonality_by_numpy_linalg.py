"""An orthogonality penalty uses `np.linalg`."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
dense = layers.Dense(3)
x = tf.random.normal((4, 3))
def penalty(kernel):
    gram = tf.matmul(kernel, kernel, transpose_a=True)
    return np.linalg.norm(gram - np.eye(3, dtype="float32"))  # cause: left-tensorflow

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(dense(x) ** 2) + 0.1 * penalty(dense.kernel)
result = tape.gradient(loss, dense.trainable_variables)
