"""An object computes its scale from a variable when it is made."""
# compiles: yes

import tensorflow as tf

tf.random.set_seed(0)
class Normal:
    def __init__(self, mean, log_scale):
        self.mean = mean
        self.scale = tf.exp(log_scale)  # cause: outside-tape

    def log_prob(self, x):
        return -0.5 * tf.square((x - self.mean) / self.scale) - tf.math.log(self.scale)


mean, log_scale = tf.Variable(0.0), tf.Variable(0.0)
model = Normal(mean, log_scale)

# %% check
with tf.GradientTape() as tape:
    loss = -tf.reduce_mean(model.log_prob(tf.constant([1.0, 2.0])))
result = tape.gradient(loss, [mean, log_scale])
