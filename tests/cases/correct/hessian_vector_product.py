"""The vector of a Hessian-vector product is the gradient of an earlier tape."""

import tensorflow as tf

tf.random.set_seed(0)
w = tf.Variable([1.0, 2.0, 3.0])

# %% check
with tf.GradientTape() as first:
    value = tf.reduce_sum(w**4)
direction = first.gradient(value, w)
direction /= tf.norm(direction)
with tf.GradientTape() as outer:
    with tf.GradientTape() as inner:
        value = tf.reduce_sum(w**4)
    along = tf.reduce_sum(inner.gradient(value, w) * direction)
result = outer.gradient(along, w)
