# A class computes a matrix once, and keeps it in a private attribute.
# %%
import keras
import numpy as np
import tensorflow as tf

class Smoother:
    def __init__(self, times):
        self.length = tf.Variable(1.0)
        self.values = tf.Variable(tf.ones([3, 1]))
        self._gram = tf.exp(-((times[:, None] - times) ** 2) / self.length)  # cause: outside-tape

    def loss(self):
        return tf.reduce_sum((self._gram @ self.values) ** 2)

smoother = Smoother(tf.constant([0.0, 1.0, 3.0]))

# %% check
with tf.GradientTape() as tape:
    loss = smoother.loss()
result = tape.gradient(loss, [smoother.length, smoother.values])
