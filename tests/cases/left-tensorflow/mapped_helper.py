# A NumPy helper is applied with map, and the results are stacked.
# %%
import keras
import numpy as np
import tensorflow as tf

w = tf.Variable([[1.0, 2.0], [3.0, 4.0]])
b = tf.Variable(1.0)

def energy(row):
    return np.sum(row.numpy() ** 2)  # cause: left-tensorflow

# %% check
with tf.GradientTape() as tape:
    parts = list(map(energy, tf.unstack(w * 2.0)))
    loss = b * tf.reduce_sum(tf.stack(parts))
result = tape.gradient(loss, [w, b])
