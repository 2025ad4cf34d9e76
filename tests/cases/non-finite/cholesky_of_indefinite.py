"""A covariance that is not positive definite gives NaN."""
# compiles: yes

import tensorflow as tf

tf.random.set_seed(0)
scale = tf.Variable(1.0)

# %% check
with tf.GradientTape() as tape:
    root = tf.linalg.cholesky(scale * tf.constant([[1.0, 2.0], [2.0, 1.0]]))  # cause: non-finite
    loss = tf.reduce_sum(tf.math.log(tf.linalg.diag_part(root)))
result = tape.gradient(loss, scale)
