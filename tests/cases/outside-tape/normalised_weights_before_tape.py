"""A weight's norm is taken before the tape and divides it inside."""
# compiles: yes

import tensorflow as tf

tf.random.set_seed(0)
w, x = tf.Variable(tf.random.normal((3, 1))), tf.random.normal((8, 3))

# %% check
for _ in range(2):
    length = tf.norm(w)  # cause: outside-tape
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(x @ (w / length) - 1))
    w.assign_sub(0.1 * tape.gradient(loss, w))
result = w
