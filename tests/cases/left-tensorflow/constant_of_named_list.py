import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
c = tf.Variable([0.2, 1.0])
# %% check
with tf.GradientTape() as t:
    parts = [float(c[i] ** 2) for i in range(2)]  # cause: left-tensorflow
    v = np.array(parts) * 2
    loss = tf.reduce_sum(tf.constant(v, tf.float32))
result = t.gradient(loss, c)
