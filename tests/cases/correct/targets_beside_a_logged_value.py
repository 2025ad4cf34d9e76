# A helper returns data and a number to log, in a dict. Correct code.
# %%
import keras
import numpy as np
import tensorflow as tf

w = tf.Variable([0.5, -0.5])

def prepare(step):
    out = {"targets": np.full(2, step, "float32")}
    out["size"] = np.abs(w.numpy()).sum()
    return out

# %% check
for step in range(3):
    with tf.GradientTape() as tape:
        info = prepare(step + 1)
        loss = tf.reduce_sum((w - info["targets"]) ** 2)
    result = tape.gradient(loss, w)
