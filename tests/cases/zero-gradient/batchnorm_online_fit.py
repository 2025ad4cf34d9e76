# Examples are fitted one at a time through a BatchNorm.
# says: one value
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((3,)), layers.Dense(4), layers.BatchNormalization(), layers.ReLU(), layers.Dense(1)])
net.compile("sgd", "mse")
x = np.random.randn(6, 3).astype("float32")

# %% check
net.fit(x, x[:, :1], batch_size=1, verbose=0)  # cause: zero-gradient
result = net.get_weights()
