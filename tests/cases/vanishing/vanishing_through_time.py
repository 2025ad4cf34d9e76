"""A contracting recurrence forgets its first input over forty steps."""
# compiles: yes

import tensorflow as tf

tf.random.set_seed(0)
start = tf.Variable(tf.random.normal((2, 6)), name="start")
recurrent = tf.Variable(tf.random.normal((6, 6), stddev=0.2), name="recurrent")
drive = tf.random.normal((40, 2, 6))

# %% check
with tf.GradientTape() as tape:
    state = start
    for frame in drive:
        state = tf.tanh(state @ recurrent + frame)
    loss = tf.reduce_mean(tf.square(state - 0.5))
result = tape.gradient(loss, [start, recurrent])  # cause: vanishing
