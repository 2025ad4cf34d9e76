# An encoder's side branch is built and called, but not joined to the output.
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
class Unet(keras.Model):
    def __init__(self):
        super().__init__()
        self.a, self.side, self.norm = layers.Conv1D(3, 3, padding="same"), layers.Conv1D(3, 1), layers.LayerNormalization()
        self.last = layers.Conv1D(1, 1)

    def call(self, v):
        main = self.a(v)
        skip = self.norm(self.side(v))
        joined = main + skip
        return self.last(tf.nn.relu(main))

net = Unet()
net.compile("sgd", "mse")
x = np.random.randn(8, 5, 2).astype("float32")

# %% check
net.fit(x, x[..., :1], batch_size=4, verbose=0)  # cause: unused-source
result = net.get_weights()
