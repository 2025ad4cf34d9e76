# A subclass calls its base class, which computes in NumPy.
# %%
import keras
import numpy as np
import tensorflow as tf

class Base:
    def distance(self, a):
        return np.linalg.norm(a.numpy())  # cause: left-tensorflow

class Scaled(Base):
    def distance(self, a):
        return 2 * super().distance(a)

w, metric = tf.Variable([1.0, 2.0]), Scaled()

# %% check
with tf.GradientTape() as tape:
    loss = tf.square(metric.distance(w * 3.0))
result = tape.gradient(loss, w)
