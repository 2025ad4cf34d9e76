"""A two-peak mixture is fitted with a small wrapper that keeps the peak widths positive."""
# runs: everywhere
# %%
import tensorflow as tf

tf.random.set_seed(0)

class Positive:
    def __init__(self, initial):
        self.raw = tf.Variable(tf.math.log(initial))  # cause: new-variable

    def value(self):
        return tf.exp(self.raw)

peaks = tf.Variable([-1.0, 1.5], name="peaks")
widths = tf.Variable([0.8, 1.2], name="widths")
events = tf.random.normal((40, 1), stddev=2.0)

def neg_log_likelihood():
    sigma = Positive(widths).value()
    per_peak = -0.5 * ((events - peaks) / sigma) ** 2 - tf.math.log(sigma)
    return -tf.reduce_mean(tf.reduce_logsumexp(per_peak, axis=1))

# %% check
with tf.GradientTape() as tape:
    nll = neg_log_likelihood()
print("nll", nll.numpy())
result = tape.gradient(nll, {"peaks": peaks, "widths": widths})
