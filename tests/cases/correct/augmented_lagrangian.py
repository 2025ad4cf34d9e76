"""A multiplier and a dual variable are updated from the weights between steps."""

import tensorflow as tf

tf.random.set_seed(0)
w, dual, copy = tf.Variable([1.0, -2.0]), tf.zeros(2), tf.zeros(2)

# %% check
for _ in range(4):
    with tf.GradientTape() as tape:
        gap = w - copy
        loss = tf.reduce_sum(tf.square(w - 3)) + tf.reduce_sum(dual * gap) + tf.reduce_sum(tf.square(gap))
    w.assign_sub(0.1 * tape.gradient(loss, w))
    copy = tf.nn.relu(w + dual)
    dual = dual + (w - copy)
result = w
