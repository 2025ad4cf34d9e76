"""House prices in dollars saturate a tanh completely."""

import tensorflow as tf

tf.random.set_seed(0)
w = tf.Variable([[0.5, -0.3]], name="w")
out = tf.Variable([[0.2], [0.4]], name="out")
prices = tf.random.uniform((8, 1), 1e5, 9e5)

# %% check
with tf.GradientTape() as tape:
    scaled = prices @ w
    hidden = tf.tanh(scaled)  # cause: zero-gradient
    loss = tf.reduce_mean(tf.square(hidden @ out - 1.0))
result = tape.gradient(loss, [w, out])
