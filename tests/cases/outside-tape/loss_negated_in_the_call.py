"""Gradient ascent negates the objective inside the call to tape.gradient."""

import tensorflow as tf

logits = tf.Variable([0.1, 0.4, -0.2], name="logits")
payoff = tf.constant([1.0, 0.0, 3.0])

# %% check
with tf.GradientTape() as tape:
    expected = tf.reduce_sum(tf.nn.softmax(logits) * payoff)
result = tape.gradient(-expected, logits)  # cause: outside-tape
