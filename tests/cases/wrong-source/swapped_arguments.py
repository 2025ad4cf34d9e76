"""The target and the source change places."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([1.0, 2.0])

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(w**2)
result = tape.gradient(w, loss)  # cause: wrong-source|unused-source
