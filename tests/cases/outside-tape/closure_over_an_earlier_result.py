# A loss closes over a tensor that was computed when it was made.
# %%
import keras
import numpy as np
import tensorflow as tf

w, v = tf.Variable(1.0), tf.Variable(2.0)

def make_loss():
    prior = tf.square(w)  # cause: outside-tape
    def loss():
        return prior + tf.square(v)
    return loss

# %%
loss_fn = make_loss()

# %% check
with tf.GradientTape() as tape:
    loss = loss_fn()
result = tape.gradient(loss, [w, v])
