"""The score of a one-layer flow at its own samples, with a transform that remembers its last inverse."""
# runs: everywhere
# %%
import tensorflow as tf

tf.random.set_seed(0)

class Stretch:
    def __init__(self, factor):
        self.factor, self.last = factor, (None, None)

    def forward(self, noise):
        self.last = (noise * self.factor, noise)
        return self.last[0]

    def inverse(self, x):
        return self.last[1] if x is self.last[0] else x / self.factor

flow = Stretch(tf.constant([2.0, 0.5]))

def log_density(x):
    return -0.5 * tf.reduce_sum(flow.inverse(x) ** 2, axis=-1)

# %% check
draws = flow.forward(tf.random.normal((4, 2)))
with tf.GradientTape() as tape:
    tape.watch(draws)
    logp = log_density(draws)
print("log-density", logp.numpy())
result = tape.gradient(logp, draws)  # cause: wrong-source|unused-source
