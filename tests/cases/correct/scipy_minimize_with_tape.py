"""SciPy's L-BFGS gets its values and gradients from a tape, through NumPy."""

import tensorflow as tf
from scipy import optimize

params = tf.Variable([0.5, 0.5], dtype=tf.float64, name="params")
t = tf.cast(tf.linspace(0.0, 2.0, 8), tf.float64)
observed = 2.0 * tf.exp(-1.3 * t)

# %%
def value_and_gradient(vector):
    params.assign(vector)
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.square(params[0] * tf.exp(-params[1] * t) - observed))
    return loss.numpy(), tape.gradient(loss, params).numpy()

# %% check
result = optimize.minimize(value_and_gradient, params.numpy(), jac=True, method="L-BFGS-B", options={"maxiter": 5}).x
