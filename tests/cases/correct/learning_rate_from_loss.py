"""A Python float made from the last loss scales the next one."""

import tensorflow as tf

tf.random.set_seed(0)
w, x = tf.Variable(tf.random.normal((3, 1))), tf.random.normal((8, 3))

# %% check
scale = 1.0
for _ in range(4):
    with tf.GradientTape() as tape:
        fit, size = tf.reduce_mean(tf.square(x @ w - 1)), tf.reduce_sum(tf.square(w))
        loss = fit + scale * size
    w.assign_sub(0.01 * tape.gradient(loss, w))
    scale = float(fit) / float(size)
result = w
