"""A helper appends NumPy values to a list that its caller passed."""

import numpy as np
import tensorflow as tf

tf.random.set_seed(0)
w = tf.Variable([1.0, 2.0])

def record(values, into):
    into.append(np.sum(values))  # cause: left-tensorflow

# %% check
with tf.GradientTape() as tape:
    totals = []
    record(w * 2.0, totals)
    record(w * w, totals)
    loss = tf.reduce_sum(totals)
result = tape.gradient(loss, w)
