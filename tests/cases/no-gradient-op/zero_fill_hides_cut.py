"""Asking for zeros instead of None hides a cast to integer."""
# compiles: yes

import tensorflow as tf

price = tf.Variable([2.4, 3.7], name="price")
margin = tf.Variable(0.2, name="margin")

# %% check
with tf.GradientTape() as tape:
    cents = tf.cast(price * 100.0, tf.int32)  # cause: no-gradient-op
    revenue = tf.reduce_sum(tf.cast(cents, tf.float32)) * margin
result = tape.gradient(revenue, [price, margin], unconnected_gradients="zero")
