import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(tf.random.normal((2, 3, 2)))
# %% check
with tf.GradientTape() as tape:
    a = np.asarray(w * 2)  # cause: left-tensorflow
    m = a.transpose(0, 2, 1).reshape(a.shape[0], -1)
    loss = tf.constant(np.sum(a.mean(axis=(0, 1))) + m.std() + np.concatenate([m, m], 1)[:, ::2].sum())
result = tape.gradient(loss, w)
