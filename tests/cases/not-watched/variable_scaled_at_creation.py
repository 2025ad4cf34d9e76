"""A weight is scaled as it is made, which leaves a plain tensor under its name."""
# compiles: yes

import tensorflow as tf

tf.random.set_seed(0)
w = tf.Variable(tf.random.normal((3, 2))) * 0.01
b = tf.Variable(tf.zeros(2))
x, y = tf.random.normal((6, 3)), tf.random.normal((6, 2))

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(x @ w + b - y))
result = tape.gradient(loss, [w, b])  # cause: not-watched
