# edits: none
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([1.0, 0.3]); y = tf.constant(np.array([0.2, 0.4]))
# %% check
with tf.GradientTape() as tape:
    loss = tf.convert_to_tensor(np.mean(np.subtract(w * 2, y) ** 2))  # cause: left-tensorflow
result = tape.gradient(loss, w)
