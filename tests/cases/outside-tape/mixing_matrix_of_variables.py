# A rotation matrix is put together from an angle when the object is made.
# compiles: yes
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
class Pose:
    def __init__(self):
        self.theta = tf.Variable(0.3)
        self.shift = tf.Variable([0.0, 0.0])
        c, s = tf.cos(self.theta), tf.sin(self.theta)  # cause: outside-tape
        self.R = tf.stack([[c, -s], [s, c]])

    def __call__(self, pts):
        return pts @ self.R + self.shift

# %%
pose = Pose()
cloud = tf.random.normal((10, 2))
moved = cloud[:, ::-1] + 1

# %% check
with tf.GradientTape() as tape:
    err = tf.reduce_mean((pose(cloud) - moved) ** 2)
result = tape.gradient(err, [pose.theta, pose.shift])
