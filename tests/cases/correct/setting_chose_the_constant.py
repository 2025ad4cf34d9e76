# A setting chose the branch that does not use the variable. Correct code.
# %%
import keras
import numpy as np
import tensorflow as tf

w = tf.Variable([1.0, 2.0])
weighting = "flat"

# %%
if weighting == "by size":
    weights = tf.abs(w)
else:
    weights = tf.ones([2])

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(weights * w**2)
result = tape.gradient(loss, w)
