"""A binary network takes the sign of its weights with no straight-through estimator."""

import tensorflow as tf

tf.random.set_seed(0)
latent = tf.Variable(tf.random.normal((4, 3)), name="latent")
gain = tf.Variable(0.5, name="gain")
x, y = tf.random.normal((8, 4)), tf.random.normal((8, 3))

# %% check
with tf.GradientTape() as tape:
    binary = tf.sign(latent)  # cause: zero-gradient|no-gradient-op
    loss = tf.reduce_mean(tf.square(gain * (x @ binary) - y))
result = tape.gradient(loss, [latent, gain])
