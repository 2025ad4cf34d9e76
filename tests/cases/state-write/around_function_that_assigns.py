"""A compiled helper stores its result, and eager code reads it."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w, buffer = tf.Variable([1.0, 2.0]), tf.Variable([0.0, 0.0], trainable=False)
@tf.function
def fill():
    buffer.assign(w * 3)  # cause: state-write
fill()

# %% check
with tf.GradientTape() as tape:
    fill()
    loss = tf.reduce_sum(buffer**2)
result = tape.gradient(loss, w)
