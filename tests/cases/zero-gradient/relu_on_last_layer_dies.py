"""A large step kills the output ReLU for the rest of the run."""

import tensorflow as tf

tf.random.set_seed(0)
w, x = tf.Variable([[1.0]]), tf.ones((4, 1))

# %% check
for _ in range(12):
    with tf.GradientTape() as tape:
        out = tf.nn.relu(x @ w)  # cause: zero-gradient
        loss = tf.reduce_mean(tf.square(out - 0.1))
    w.assign_sub(2.0 * tape.gradient(loss, w))
result = w
