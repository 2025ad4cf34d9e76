"""A tape runs inside `vectorized_map`."""

import tensorflow as tf

tf.random.set_seed(0)
w, x = tf.Variable([1.0, 2.0]), tf.random.normal((4, 2))

def one(row):
    with tf.GradientTape() as tape:
        loss = tf.square(tf.reduce_sum(row * w))
    return tape.gradient(loss, w)

# %% check
result = tf.vectorized_map(one, x)
