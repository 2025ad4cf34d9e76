"""A variance is optimised without a constraint, and goes negative after many steps."""

import tensorflow as tf

tf.random.set_seed(0)
variance = tf.Variable(1.005, name="variance")
residuals = tf.random.normal((16,), stddev=0.01)

# %% check
for step in range(130):
    with tf.GradientTape() as tape:
        sigma = tf.sqrt(variance)  # cause: non-finite
        nll = tf.reduce_mean(0.5 * tf.square(residuals / sigma)) + tf.math.log(sigma)
    result = tape.gradient(nll, variance)
    variance.assign_sub(0.01 * tf.sign(result))
