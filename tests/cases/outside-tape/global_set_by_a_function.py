# A function of an earlier cell sets a global.
# %%
import keras
import numpy as np
import tensorflow as tf

w, v = tf.Variable(1.0), tf.Variable(2.0)
mask = tf.constant(1.0)

def refresh():
    global mask
    mask = tf.sigmoid(w)  # cause: outside-tape

# %%
refresh()

# %% check
with tf.GradientTape() as tape:
    loss = mask * v
result = tape.gradient(loss, [w, v])
