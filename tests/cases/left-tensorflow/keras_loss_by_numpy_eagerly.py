# raises: ValueError
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
x, y = np.random.rand(8, 3).astype("float32"), np.random.rand(8, 1).astype("float32")
def rmse(y_true, y_pred):
    y_true, y_pred = y_true.numpy(), y_pred.numpy()  # cause: left-tensorflow
    return tf.constant(np.sqrt(((y_true - y_pred) ** 2).mean()))
net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
net.compile("sgd", loss=rmse, run_eagerly=True)
# %% check
net.fit(x, y, verbose=0)
