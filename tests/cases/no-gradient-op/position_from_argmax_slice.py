# The only use of the scores is to pick a slice.
# %%
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
scores, values = tf.Variable([0.1, 0.7, 0.2]), tf.Variable([1.0, 2.0, 3.0])

# %% check
with tf.GradientTape() as tape:
    best = tf.argmax(scores)  # cause: no-gradient-op
    loss = values[best] ** 2
result = tape.gradient(loss, [scores, values])
