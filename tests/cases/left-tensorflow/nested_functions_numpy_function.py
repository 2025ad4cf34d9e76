"""An eager tape surrounds two nested tf.functions, and the inner one calls SciPy."""

import tensorflow as tf
from scipy import special

order = tf.Variable([1.5, 2.5], name="order")
weight = tf.Variable(0.5, name="weight")

# %%
@tf.function
def log_normaliser(a):
    return tf.numpy_function(special.gammaln, [a], tf.float32)  # cause: left-tensorflow


@tf.function
def objective():
    return weight * tf.reduce_sum(log_normaliser(order + 1.0))

# %% check
with tf.GradientTape() as tape:
    loss = objective()
result = tape.gradient(loss, [order, weight])
