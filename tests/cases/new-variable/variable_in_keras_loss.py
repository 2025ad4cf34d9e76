# raises: ValueError
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
x, y = np.random.rand(8, 3).astype("float32"), np.random.rand(8, 1).astype("float32")
def my_loss(t, p):
    p = tf.Variable(p, trainable=True)  # cause: new-variable
    return tf.reduce_mean(tf.abs(t - p))
net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
net.compile("sgd", loss=my_loss, run_eagerly=True)
# %% check
net.fit(x, y, verbose=0)
