import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
def softabs(a):
    return np.sqrt(a * a + 1).astype(np.float32)
w = tf.Variable([1.0, 2.0])
@tf.function
def step():
    with tf.GradientTape() as tape:
        y = tf.numpy_function(softabs, [w * 2], tf.float32)  # cause: left-tensorflow
        y.set_shape([2])
        loss = tf.reduce_sum(y)
    return tape.gradient(loss, w)
# %% check
result = step()
