import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(tf.random.normal((3, 2))); X = np.random.rand(4, 3); y = np.random.rand(4, 2)
# %% check
with tf.GradientTape() as tape:
    pred = np.dot(X, w.numpy())  # cause: left-tensorflow
    loss = tf.reduce_mean(tf.square(pred - y))
result = tape.gradient(loss, w)
