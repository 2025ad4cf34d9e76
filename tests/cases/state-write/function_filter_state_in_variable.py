"""A compiled smoother keeps its level in a variable from one sample to the next."""

import tensorflow as tf

tf.random.set_seed(0)
rate = tf.Variable(0.4, name="rate")
level = tf.Variable(0.0, trainable=False)
series = tf.random.normal((6,), 1.0)

# %%
@tf.function
def gradient_of_forecast_error():
    level.assign(0.0)
    with tf.GradientTape() as tape:
        error = 0.0
        for t in range(5):
            updated = level + rate * (series[t] - level)
            level.assign(updated)  # cause: state-write
            error += tf.square(updated - series[t + 1])
    return tape.gradient(error, rate)

# %% check
result = gradient_of_forecast_error()
