# edits: none
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([1.0, 2.0])
# %% check
with tf.GradientTape() as tape:
    acc = np.array([])
    for i in range(2):
        acc = np.append(acc, w[i] ** 2)  # cause: left-tensorflow
    loss = tf.reduce_sum(acc)
result = tape.gradient(loss, w)
