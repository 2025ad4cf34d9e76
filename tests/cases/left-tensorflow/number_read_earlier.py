# A Python number was read from a variable in an earlier cell.
# %%
import keras
import numpy as np
import tensorflow as tf

temperature, w = tf.Variable(2.0), tf.Variable([1.0, 2.0])

# %%
tau = float(temperature)  # cause: left-tensorflow

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_logsumexp(w / tau)
result = tape.gradient(loss, [w, temperature])
