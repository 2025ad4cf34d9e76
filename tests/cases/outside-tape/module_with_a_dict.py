# A tf.Module keeps its variables, and a matrix made from one of them, in dicts.
# says: cell.weights\['decay'\]
# %%
import numpy as np
import tensorflow as tf

class Cell(tf.Module):
    def __init__(self):
        self.weights = {"decay": tf.Variable([0.1, 0.2]), "gain": tf.Variable([1.0, 2.0])}
        self.cached = {"keep": tf.exp(-self.weights["decay"])}  # cause: outside-tape

    def __call__(self, x):
        return self.cached["keep"] * self.weights["gain"] * x

cell = Cell()

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(cell(np.ones(2, "float32")))
result = tape.gradient(loss, cell.trainable_variables)
