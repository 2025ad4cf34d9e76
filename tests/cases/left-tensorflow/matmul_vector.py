import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([1.0, 2.0, 3.0]); X = np.random.rand(4, 3)
# %% check
with tf.GradientTape() as tape:
    r = X @ w.numpy() - 1  # cause: left-tensorflow
    loss = tf.constant(r @ r / len(r))
result = tape.gradient(loss, w)
