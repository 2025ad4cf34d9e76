"""A term's weight is 0 on the first step only."""

import tensorflow as tf

tf.random.set_seed(0)
a, b = tf.Variable(1.0), tf.Variable(2.0)

# %% check
for step in range(4):
    with tf.GradientTape() as tape:
        loss = tf.square(a) + step / 4 * tf.square(b)
    for variable, gradient in zip((a, b), tape.gradient(loss, [a, b])):
        variable.assign_sub(0.1 * gradient)
result = [a, b]
