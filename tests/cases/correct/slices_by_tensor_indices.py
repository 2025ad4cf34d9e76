# Correct: slices whose bounds are tensors, ragged rows and an empty vector.
# %%
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
w = tf.Variable(tf.range(6.0))
start = tf.constant([1])

# %% check
with tf.GradientTape() as tape:
    part = tf.strided_slice(w, start, [4]) + w[tf.argmax(w)]
    rows = tf.RaggedTensor.from_row_lengths(w, [2, 4])
    loss = tf.reduce_sum(part) + tf.reduce_sum(w[:0] + w[:0]) + tf.reduce_sum(tf.reduce_mean(rows * rows, axis=1))
    z = tf.complex(w, w)
    loss += tf.abs(tf.reduce_sum(z + z) * 2j)
result = tape.gradient(loss, w)
