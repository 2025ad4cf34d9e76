"""The gradient is asked of a float64 copy of the variable."""
# compiles: yes

import tensorflow as tf

coefficients = tf.Variable([1.0, -2.0, 0.5], name="coefficients")

# %% check
with tf.GradientTape() as tape:
    value = tf.reduce_sum(coefficients**3)
result = tape.gradient(value, tf.cast(coefficients, tf.float64))  # cause: wrong-source
