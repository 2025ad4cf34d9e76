"""A stable log-sum-exp takes its shift as a Python number and adds it back."""

import tensorflow as tf

tf.random.set_seed(0)
w, x = tf.Variable(tf.random.normal((3, 5))), tf.random.normal((1, 3))

# %% check
with tf.GradientTape() as tape:
    scores = x @ w
    shift = float(tf.reduce_max(scores))
    loss = tf.math.log(tf.reduce_sum(tf.exp(scores - shift))) + shift
result = tape.gradient(loss, w)
