"""A scan rounds the only input that depends on a source."""

import tensorflow as tf

tf.random.set_seed(0)
a, b = tf.Variable(1.3), tf.Variable(0.5)

@tf.function
def gradients():
    with tf.GradientTape() as tape:
        def advance(carry, item):
            return b * carry + tf.floor(item * a)  # cause: no-gradient-op

        loss = tf.reduce_sum(tf.scan(advance, tf.range(4.0), 1.0))
    return tape.gradient(loss, [a, b])

# %% check
result = gradients()
