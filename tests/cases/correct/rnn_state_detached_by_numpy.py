"""A recurrent state is clipped in NumPy at every step of one tape."""

import numpy as np
import tensorflow as tf

tf.random.set_seed(0)
w_in, w_state = tf.Variable(tf.random.normal((2, 3))), tf.Variable(tf.random.normal((3, 3), stddev=0.3))
x = tf.random.normal((5, 4, 2))

# %% check
with tf.GradientTape() as tape:
    state, loss = tf.ones((4, 3)), 0.0
    for step in x:
        out = tf.tanh(step @ w_in + state @ w_state)
        loss += tf.reduce_mean(tf.square(out - 0.5))
        state = tf.constant(np.clip(out, -0.9, 0.9))  # allow: left-tensorflow
result = tape.gradient(loss, [w_in, w_state])
