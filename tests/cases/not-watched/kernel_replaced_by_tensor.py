"""A layer's attribute is rebound to a tensor by the update."""
# raises: TypeError

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
class Line:
    def __init__(self):
        self.slope = tf.Variable(1.0)
line, x = Line(), tf.constant([1.0, 2.0])

# %% check
for _ in range(2):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((line.slope * x - 3 * x) ** 2)
    gradient = tape.gradient(loss, line.slope)  # cause: not-watched
    line.slope = line.slope - 0.1 * gradient
