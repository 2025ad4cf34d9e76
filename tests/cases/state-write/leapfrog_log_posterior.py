"""The gradient of a regression model's log-posterior at a proposed point, as a leapfrog step needs it."""
# runs: everywhere
# %%
import tensorflow as tf

tf.random.set_seed(0)

class BayesianLine(tf.Module):
    def __init__(self, xs, ys):
        self.xs, self.ys = xs, ys
        self.coef = tf.Variable(tf.zeros(2), name="coef")

    def log_posterior(self, proposal):
        self.coef.assign(proposal)  # cause: state-write
        coef = self.coef
        residual = self.ys - (coef[0] * self.xs + coef[1])
        return -0.5 * tf.reduce_sum(residual ** 2) - 0.5 * tf.reduce_sum(coef ** 2)

xs = tf.linspace(0.0, 1.0, 10)
model = BayesianLine(xs, 2.0 * xs - 1.0 + tf.random.normal((10,), stddev=0.1))

# %% check
position = tf.constant([0.4, 0.3])
with tf.GradientTape() as tape:
    tape.watch(position)
    logp = model.log_posterior(position)
print("log-posterior", logp.numpy())
result = tape.gradient(logp, position)
