"""`ndarray.dot` takes a tensor."""

import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
w, design = tf.Variable(tf.ones((3, 1))), np.random.rand(5, 3).astype("float32")

# %% check
with tf.GradientTape() as tape:
    guess = design.dot(w)  # cause: left-tensorflow
    loss = tf.reduce_mean(tf.square(guess - 1))
result = tape.gradient(loss, w)
