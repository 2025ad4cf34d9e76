"""Hand-written gradient descent on the decay rate of a cooling curve."""
# runs: everywhere
# raises: TypeError
# %%
import tensorflow as tf

tf.random.set_seed(0)

minutes = tf.linspace(0.0, 4.0, 10)
excess = tf.exp(-0.7 * minutes) + tf.random.normal((10,), stddev=0.01)
rate = tf.Variable(0.2, name="rate")

# %% check
for step in range(3):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((tf.exp(-rate * minutes) - excess) ** 2)
    grad = tape.gradient(loss, rate)  # cause: not-watched
    rate = rate - 0.2 * grad
    print(step, loss.numpy(), rate.numpy())
result = grad
