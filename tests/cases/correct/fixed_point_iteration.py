"""A contraction is iterated to its fixed point, so early rounds do not matter."""

import tensorflow as tf

tf.random.set_seed(0)
a = tf.Variable(2.0)

# %% check
with tf.GradientTape() as tape:
    x = tf.constant(1.0)
    for _ in range(60):
        x = 0.5 * tf.cos(x) + 0.1 * a
result = tape.gradient(x, a)
