# A property with a harmless name computes in NumPy.
# %%
import keras
import numpy as np
import tensorflow as tf

class Cloud:
    def __init__(self):
        self.points = tf.Variable([[0.0, 1.0], [2.0, 4.0]])

    @property
    def size(self):
        return float(np.ptp(self.points.numpy()))  # cause: left-tensorflow

cloud = Cloud()

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(cloud.points**2) + 0.1 * cloud.size
result = tape.gradient(loss, cloud.points)
