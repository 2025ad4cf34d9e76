# A loss closes over an argument that was computed in an earlier cell.
# %%
import numpy as np
import tensorflow as tf

w, v = tf.Variable(1.0), tf.Variable(2.0)

def weighted(weight):
    return lambda error: weight * error**2

# %%
loss_fn = weighted(tf.exp(w))  # cause: outside-tape

# %% check
with tf.GradientTape() as tape:
    loss = loss_fn(v - 1.0)
result = tape.gradient(loss, [w, v])
