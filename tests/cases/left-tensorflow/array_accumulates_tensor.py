import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([1.0, 2.0])
# %% check
with tf.GradientTape() as tape:
    acc = np.zeros(2)
    for i in range(2):
        acc += (w * i).numpy()  # cause: left-tensorflow
    loss = tf.reduce_sum(acc.reshape(1, 2) ** 2)
result = tape.gradient(loss, w)
