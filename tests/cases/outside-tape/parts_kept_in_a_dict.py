# One item of a dict of parts was computed in an earlier cell, and is read under a reused name.
# %%
import keras
import numpy as np
import tensorflow as tf

rate, shift = tf.Variable(0.2), tf.Variable(1.0)
part = tf.round(shift)

# %%
parts = {
    "offset": tf.sin(shift),
    "decay": tf.exp(-rate),  # cause: outside-tape
}

# %% check
part = parts["decay"]
with tf.GradientTape() as tape:
    loss = (part * 3.0 - shift) ** 2
result = tape.gradient(loss, [rate, shift])
