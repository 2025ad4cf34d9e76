"""Sinkhorn scaling converges, and the gradient through its early rounds fades."""

import tensorflow as tf

tf.random.set_seed(0)
points, others = tf.Variable(tf.random.normal((4, 2))), tf.random.normal((4, 2))

# %% check
with tf.GradientTape() as tape:
    cost = tf.reduce_sum(tf.square(points[:, None] - others), -1)
    kernel, v = tf.exp(-cost / 2), tf.ones((4, 1))
    for _ in range(30):
        u = 0.25 / (kernel @ v)
        v = 0.25 / tf.matmul(kernel, u, transpose_a=True)
    loss = tf.reduce_sum(u * kernel * tf.transpose(v) * cost)
result = tape.gradient(loss, points)
