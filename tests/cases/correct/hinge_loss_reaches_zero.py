"""A linear classifier separates its data, after which the hinge gives exactly zero."""

import tensorflow as tf

tf.random.set_seed(0)
w = tf.Variable([0.0, 0.0], name="w")
x = tf.concat([tf.random.normal((6, 2), 2.0, 0.3), tf.random.normal((6, 2), -2.0, 0.3)], axis=0)
y = tf.constant([1.0] * 6 + [-1.0] * 6)

# %% check
for step in range(12):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.nn.relu(1.0 - y * tf.linalg.matvec(x, w)))
    result = tape.gradient(loss, w)
    w.assign_sub(0.05 * result)
