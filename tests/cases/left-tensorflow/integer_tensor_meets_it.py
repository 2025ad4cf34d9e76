# edits: none
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([1.0, 0.3]); n = tf.constant([1, 2])
# %% check
with tf.GradientTape() as tape:
    loss = tf.convert_to_tensor(np.sum(np.multiply(w * 2, n)))  # cause: left-tensorflow
result = tape.gradient(loss, w)
