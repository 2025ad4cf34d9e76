"""A black-box value replaces a smooth one by a constant difference."""

import numpy as np
import tensorflow as tf

tf.random.set_seed(0)
w = tf.Variable([0.3, 1.7])

# %% check
with tf.GradientTape() as tape:
    soft = w * 2.0
    hard = soft + (np.round(soft.numpy()) - soft.numpy())
    loss = tf.reduce_sum(hard * tf.constant([1.0, 2.0]))
result = tape.gradient(loss, w)
