# A likelihood takes the logarithm of its spread.
# compiles: yes
# %%
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
data = tf.constant([0.1, -0.2, 0.05])
raw = tf.Variable(-0.5)

# %% check
with tf.GradientTape() as tape:
    sigma = raw * 1.0
    log_sigma = tf.math.log(sigma)  # cause: non-finite
    nll = tf.reduce_mean(0.5 * (data / sigma) ** 2) + log_sigma
result = tape.gradient(nll, raw)
print("nll", float(nll))
