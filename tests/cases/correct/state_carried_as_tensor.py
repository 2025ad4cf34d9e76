"""Truncated backpropagation hands the last state of one chunk's tape to the next as a plain tensor."""
# compiles: yes

import tensorflow as tf

tf.random.set_seed(0)
w_in = tf.Variable(tf.random.normal((2, 4), stddev=0.5), name="w_in")
w_state = tf.Variable(tf.random.normal((4, 4), stddev=0.5), name="w_state")
chunks = tf.random.normal((3, 4, 5, 2))

# %% check
state = tf.zeros((5, 4))
for chunk in chunks:
    with tf.GradientTape() as tape:
        for frame in chunk:
            state = tf.tanh(frame @ w_in + state @ w_state)
        loss = tf.reduce_mean(tf.square(state - 0.3))
    result = tape.gradient(loss, [w_in, w_state])
    w_in.assign_sub(0.1 * result[0])
    w_state.assign_sub(0.1 * result[1])
