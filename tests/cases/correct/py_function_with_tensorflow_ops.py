"""A py_function keeps to TensorFlow ops, and a numpy_function only logs."""

import tensorflow as tf

w = tf.Variable([0.5, -1.0, 2.0], name="w")
seen = []

# %%
def soft_size(values):
    return tf.reduce_sum(tf.math.log1p(tf.square(values)))


@tf.function
def gradients():
    with tf.GradientTape() as tape:
        scaled = 2.0 * w
        tf.numpy_function(lambda values: seen.append(values.max()), [scaled], [])
        loss = tf.py_function(soft_size, [scaled], tf.float32)
    return tape.gradient(loss, w)

# %% check
result = gradients()
