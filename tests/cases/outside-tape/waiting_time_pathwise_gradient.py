"""A Monte Carlo estimate of how the mean squared waiting time reacts to two Weibull parameters."""
# runs: everywhere
# %%
import tensorflow as tf

tf.random.set_seed(0)

shape = tf.constant(1.5)
scale = tf.constant(2.0)
exponential = -tf.math.log(tf.random.uniform((64,), 0.01, 0.99))

# %% check
waits = scale * exponential ** (1.0 / shape)  # cause: outside-tape
with tf.GradientTape() as tape:
    cost = tf.reduce_mean(tf.square(waits))
print("estimate", cost.numpy(), "longest wait", waits.numpy().max())
result = tape.gradient(cost, [shape, scale])  # cause: not-watched
