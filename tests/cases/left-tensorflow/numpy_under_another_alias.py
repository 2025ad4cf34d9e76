# An earlier cell went through NumPy, imported under an unusual name.
# %%
import keras
import numpy as np
import tensorflow as tf

import numpy as onp

mix = tf.Variable([0.2, 0.8])
gain = tf.Variable(1.0)

# %%
shares = onp.exp(mix) / 3.0  # cause: left-tensorflow

# %%
def fit(values):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(gain * values)
    return tape.gradient(loss, [mix, gain])

# %% check
result = fit(shares)
