# edits: none
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([1.0, 2.0]); data = np.array([0.3, 0.9])
def energy(v):
    return np.sum(np.square(v))  # cause: left-tensorflow
# %% check
with tf.GradientTape() as tape:
    loss = tf.convert_to_tensor((energy(w * 2) - energy(data)) ** 2)
result = tape.gradient(loss, w)
