import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
c = tf.Variable([0.2, 1.0]); A = np.array([1.0, 2.0])
# %% check
with tf.GradientTape() as t:
    loss = tf.convert_to_tensor(np.sum(np.power(2, np.subtract(A, (c * 2).numpy()))) + np.sum(np.where(A > 1, A, c.numpy())))  # cause: left-tensorflow
result = t.gradient(loss, c)
