"""A stable linear system forgets its start, and its parameter still learns."""

import tensorflow as tf

tf.random.set_seed(0)
rate, drive = tf.Variable(0.7), tf.Variable(0.2)

# %% check
with tf.GradientTape() as tape:
    state, errors = tf.constant(1.0), []
    for _ in range(80):
        state = rate * state + drive
        errors.append(tf.square(state - 1.0))
    loss = tf.add_n(errors)
result = tape.gradient(loss, [rate, drive])
