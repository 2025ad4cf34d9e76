"""A simulator keeps its state in NumPy and is driven by a policy."""

import numpy as np
import tensorflow as tf

tf.random.set_seed(0)
class Cart:
    def __init__(self):
        self.position = np.zeros(1, "float32")

    def step(self, force):
        self.position = self.position + 0.1 * np.clip(force, -1, 1)  # cause: left-tensorflow
        return self.position, False


gain, cart = tf.Variable([0.5]), Cart()

# %% check
with tf.GradientTape() as tape:
    for _ in range(3):
        seen, done = cart.step(gain * 1.5)
    loss = tf.reduce_sum(tf.square(seen - 1))
result = tape.gradient(loss, gain)
