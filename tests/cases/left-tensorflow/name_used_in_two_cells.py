# A name from an earlier experiment is bound again in the checked cell.
# compiles: yes
# %%
import keras
import numpy as np
import tensorflow as tf

w, b = tf.Variable(1.5), tf.Variable(0.5)

def snap(v):
    return tf.round(v)

# %%
with tf.GradientTape():
    a = snap(w)

# %%
h = tf.constant((w * 2).numpy())  # cause: left-tensorflow|outside-tape

# %% check
with tf.GradientTape() as tape:
    a = h
    loss = a + b
result = tape.gradient(loss, [w, b])
