"""A Gaussian process builds its kernel matrix in one cell and optimises in the next."""

import tensorflow as tf

length = tf.Variable(0.7, name="length")
noise = tf.Variable(0.3, name="noise")
grid = tf.linspace(0.0, 3.0, 6)
y = tf.sin(grid)[:, None]

# %%
distance = tf.square(grid[:, None] - grid[None])
scaled = distance / length  # cause: outside-tape
kernel = tf.exp(-0.5 * scaled)

# %% check
with tf.GradientTape() as tape:
    covariance = kernel + noise * tf.eye(6)
    nll = tf.reduce_sum(y * tf.linalg.solve(covariance, y)) + tf.linalg.logdet(covariance)
result = tape.gradient(nll, [length, noise])
