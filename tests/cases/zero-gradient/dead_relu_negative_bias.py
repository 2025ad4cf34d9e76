"""A large negative bias leaves every input of a ReLU below zero."""

import tensorflow as tf

tf.random.set_seed(0)
w1 = tf.Variable(tf.random.normal((4, 6), stddev=0.3), name="w1")
b1 = tf.Variable(tf.fill((6,), -10.0), name="b1")
b2 = tf.Variable(0.0, name="b2")
x, y = tf.random.normal((16, 4)), tf.random.normal((16,), 2.0)

# %% check
for step in range(3):
    with tf.GradientTape() as tape:
        before = x @ w1 + b1
        hidden = tf.nn.relu(before)  # cause: zero-gradient
        loss = tf.reduce_mean(tf.square(tf.reduce_sum(hidden, axis=1) + b2 - y))
    result = tape.gradient(loss, [w1, b1, b2])
    for variable, grad in zip([w1, b1, b2], result):
        variable.assign_sub(0.1 * grad)
