# Keras 3's fit passes training=True only to a call that takes it.
# %%
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)


class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.a, self.norm, self.b = layers.Dense(8, use_bias=False), layers.BatchNormalization(), layers.Dense(1)

    def call(self, x):
        return self.b(tf.tanh(self.norm(self.a(x))))


net = Net()
net.compile("adam", "mse")
X = np.random.randn(32, 4).astype("float32")

# %% check
net.fit(X, X[:, :1], epochs=2, verbose=0)  # cause: inference-mode
result = net.get_weights()
