"""One method stores a NumPy copy that another method uses."""

import numpy as np
import tensorflow as tf

tf.random.set_seed(0)
class Filter:
    def __init__(self):
        self.gain = tf.Variable(0.5)

    def predict(self, x):
        self.estimate = np.asarray(self.gain * x)  # cause: left-tensorflow

    def error(self, y):
        return tf.reduce_sum(tf.square(y - self.estimate))


model = Filter()

# %% check
with tf.GradientTape() as tape:
    model.predict(tf.ones(3))
    loss = model.error(tf.zeros(3))
result = tape.gradient(loss, model.gain)
