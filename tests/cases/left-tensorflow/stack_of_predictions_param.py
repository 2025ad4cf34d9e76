import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
def total(parts):
    return np.array(parts) * np.array([1.0, 2.0])  # cause: left-tensorflow
c = tf.Variable([0.2, 1.0])
# %% check
with tf.GradientTape() as t:
    loss = tf.reduce_sum(total([c[0] ** 2, c[1]]))
result = t.gradient(loss, c)
