# A setting chose the branch that reads the variable, in an earlier cell.
# %%
import keras
import numpy as np
import tensorflow as tf

log_width = tf.Variable(0.1)
centre = tf.Variable(0.0)
LEARN_WIDTH = True

# %%
if LEARN_WIDTH:
    width = tf.exp(log_width)  # cause: outside-tape
else:
    width = tf.round(log_width)

# %% check
with tf.GradientTape() as tape:
    loss = ((centre - 1.0) / width) ** 2
result = tape.gradient(loss, [centre, log_width])
