# A distribution is built in an earlier cell from a positive scale.
# runs: in CI
# %%
import keras
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

tfd, tfb = tfp.distributions, tfp.bijectors
keras.utils.set_random_seed(0)
data = tf.constant([1.0, 3.0, 6.0])
loc, raw = tf.Variable(0.0), tf.Variable(0.0)
dist = tfd.Normal(loc, tf.nn.softplus(raw))  # cause: outside-tape

# %% check
with tf.GradientTape() as tape:
    nll = -tf.reduce_mean(dist.log_prob(data))
result = tape.gradient(nll, [loc, raw])
