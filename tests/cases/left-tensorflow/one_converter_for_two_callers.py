# One helper converts clean data, and then data that left the tape.
# %%
import keras
import numpy as np
import tensorflow as tf

w = tf.Variable([1.0, 2.0])
inputs = np.array([0.5, 0.25])

def to_tensor(array):
    return tf.convert_to_tensor(array, tf.float32)

def prepare(array):
    return to_tensor(array / 2)

# %% check
for step in range(4):
    with tf.GradientTape() as tape:
        hidden = w * prepare(inputs)
        ranked = np.sort(hidden)  # cause: left-tensorflow
        loss = tf.reduce_sum(prepare(ranked))
    result = tape.gradient(loss, w)
