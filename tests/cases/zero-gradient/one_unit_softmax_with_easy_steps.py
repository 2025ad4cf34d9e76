# A softmax over one unit is constant, also on the steps where the loss happens to be zero.
# compiles: yes
# %%
import keras
import numpy as np
import tensorflow as tf

w = tf.Variable([[1.0]])

# %% check
for y in (0.0, 0.0, 0.0, 1.0, 0.0):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.square(tf.nn.softmax(w) - y))  # cause: zero-gradient
    result = tape.gradient(loss, w)
