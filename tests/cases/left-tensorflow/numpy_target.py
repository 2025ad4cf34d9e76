"""The loss is turned into a NumPy number for a log, and that number is given to the tape."""
# raises: AttributeError

import tensorflow as tf

tf.random.set_seed(0)
w = tf.Variable([0.5, -0.5], name="w")
x = tf.random.normal((6, 2))

# %% check
with tf.GradientTape() as tape:
    error = tf.reduce_mean(tf.square(tf.linalg.matvec(x, w) - 1.0))
    loss = error.numpy()  # cause: left-tensorflow
result = tape.gradient(loss, w)  # allow: bad-argument
