import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
a, b = tf.Variable(1.0), tf.Variable(2.0)
# %% check
with tf.GradientTape() as tape:
    m = np.array([[a * a, 1], [0, b]], dtype=np.float32)  # cause: left-tensorflow
    loss = tf.linalg.det(m) + np.trace(m @ m.T)
result = tape.gradient(loss, [a, b])
