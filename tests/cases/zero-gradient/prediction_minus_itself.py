"""The loss compares a prediction with itself."""

import tensorflow as tf

tf.random.set_seed(0)
w, x = tf.Variable(tf.random.normal((3, 1))), tf.random.normal((6, 3))

# %% check
with tf.GradientTape() as tape:
    guess = x @ w
    centred = guess - tf.reduce_mean(guess, axis=1, keepdims=True)  # cause: zero-gradient
    loss = tf.reduce_mean(tf.square(centred - 1))
result = tape.gradient(loss, w)
