"""A product of probabilities underflows before its logarithm."""

import tensorflow as tf

tf.random.set_seed(0)
logits = tf.Variable(tf.fill((200,), -2.0))

# %% check
with tf.GradientTape() as tape:
    likelihood = tf.reduce_prod(tf.sigmoid(logits))
    loss = -tf.math.log(likelihood)  # cause: non-finite
result = tape.gradient(loss, logits)
