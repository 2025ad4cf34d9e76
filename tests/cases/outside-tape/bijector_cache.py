# A flow is evaluated once before its gradient is taken; bijectors cache their results.
# runs: in CI
# %%
import keras
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

tfd, tfb = tfp.distributions, tfp.bijectors
keras.utils.set_random_seed(0)
data = tf.constant([1.0, 3.0, 6.0])
log_scale = tf.Variable(0.3)
flow = tfd.TransformedDistribution(tfd.Normal(0.0, 1.0), tfb.Scale(log_scale=log_scale))

# %% check
print(flow.log_prob(data))  # cause: outside-tape
with tf.GradientTape() as tape:
    nll = -tf.reduce_mean(flow.log_prob(data))
result = tape.gradient(nll, log_scale)
print(result)
