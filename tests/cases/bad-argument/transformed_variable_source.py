# The scale of a distribution is a TransformedVariable.
# raises: ValueError
# runs: in CI
# %%
import keras
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

tfd, tfb = tfp.distributions, tfp.bijectors
keras.utils.set_random_seed(0)
data = tf.constant([1.0, 3.0, 6.0])
scale = tfp.util.TransformedVariable(1.0, tfb.Softplus())

# %% check
with tf.GradientTape() as tape:
    nll = -tf.reduce_mean(tfd.Normal(0.0, scale).log_prob(data))
result = tape.gradient(nll, [scale])  # cause: bad-argument
