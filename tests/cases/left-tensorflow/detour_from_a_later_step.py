# A detour through NumPy is taken only after a warm-up.
# %%
import keras
import numpy as np
import tensorflow as tf

w = tf.Variable([1.0, 2.0])

def squash(values, step):
    if step < 6:
        return values
    return np.clip(values.numpy(), -1, 1)  # cause: left-tensorflow

# %% check
for step in range(9):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.square(squash(w * 2.0, step)))
    result = tape.gradient(loss, w)
