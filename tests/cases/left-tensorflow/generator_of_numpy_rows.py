# A generator hands out rows that left the tape.
# %%
import keras
import numpy as np
import tensorflow as tf

w = tf.Variable([[1.0, 2.0], [3.0, 4.0]])

def rows(matrix):
    for row in matrix.numpy():  # cause: left-tensorflow
        yield row * 2

# %% check
with tf.GradientTape() as tape:
    total = tf.constant(0.0)
    for row in rows(w * w):
        total += tf.reduce_sum(row)
result = tape.gradient(total, w)
