"""A sparse matrix is built from NumPy copies of learnt values."""

import numpy as np
import tensorflow as tf

tf.random.set_seed(0)
values = tf.Variable([1.0, 2.0])

# %% check
with tf.GradientTape() as tape:
    matrix = tf.SparseTensor([[0, 0], [1, 1]], np.exp(values), (2, 2))  # cause: left-tensorflow
    loss = tf.reduce_sum(tf.sparse.sparse_dense_matmul(matrix, tf.ones((2, 1))))
result = tape.gradient(loss, values)
