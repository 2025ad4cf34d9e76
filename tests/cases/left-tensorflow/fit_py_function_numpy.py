"""A loss computed in NumPy inside tf.py_function sends back a scalar zero, and fit fails on a shape."""
# runs: everywhere
# raises: InvalidArgumentError
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
x = np.random.normal(size=(16, 4)).astype("float32")
y = np.random.normal(size=(16, 3)).astype("float32")

# %%
def curve_gap(truth, pred):
    gap = np.cumsum(pred.numpy() - truth.numpy(), axis=1)  # cause: left-tensorflow
    return np.mean(gap ** 2, dtype="float32")

def curve_loss(y_true, y_pred):
    value = tf.py_function(curve_gap, [y_true, y_pred], tf.float32)  # allow: left-tensorflow
    return tf.reshape(value, [])

model = keras.Sequential([keras.Input((4,)), layers.Dense(6, activation="tanh"), layers.Dense(3)])
model.compile(optimizer="sgd", loss=curve_loss)

# %% check
model.fit(x, y, batch_size=8, epochs=2, verbose=0)
result = model.get_weights()
