"""The best loss so far is kept in a variable and printed, under the tape."""

import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
w, best, history = tf.Variable([1.0, 2.0]), tf.Variable(np.inf, trainable=False), []

# %% check
for step in range(4):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(w**2)
        best.assign(tf.minimum(best, loss))
        history.append(float(loss))
        if loss > 2 * np.mean(history):
            loss = loss * 0.5
    w.assign_sub(0.1 * tape.gradient(loss, w))
result = w.numpy()
