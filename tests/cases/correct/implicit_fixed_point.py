"""A fixed point is found off the tape, and one step is replayed on it."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w, x = tf.Variable(tf.random.normal((3, 3), stddev=0.2)), tf.random.normal((2, 3))

# %% check
z = tf.zeros((2, 3))
for _ in range(10):
    z = tf.tanh(z @ w + x)
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(tf.tanh(z @ w + x) ** 2)
result = tape.gradient(loss, w)
