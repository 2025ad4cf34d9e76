"""Missing labels are NaN, and are masked only after the subtraction."""
# compiles: yes

import tensorflow as tf

tf.random.set_seed(0)
w, x = tf.Variable(tf.ones((2, 1))), tf.random.normal((3, 2))
y = tf.constant([[1.0], [float("nan")], [2.0]])

# %% check
with tf.GradientTape() as tape:
    errors = tf.square(x @ w - y)  # cause: non-finite
    loss = tf.reduce_mean(tf.where(tf.math.is_nan(y), 0.0, errors))
result = tape.gradient(loss, w)
