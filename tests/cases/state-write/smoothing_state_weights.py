# A smoothing layer keeps its level in a weight, and writes to it at each time step.
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
class Smooth(layers.Layer):
    def build(self, shape):
        self.alpha = self.add_weight(shape=(), initializer=keras.initializers.Constant(0.5), name="alpha")
        self.level = self.add_weight(shape=(4,), initializer="zeros", trainable=False, name="level")

    def call(self, series):
        for t in range(series.shape[1]):
            fresh = self.alpha * series[:, t] + (1 - self.alpha) * self.level
            self.level.assign(fresh)  # cause: state-write
        return series / (1 + tf.abs(self.level[:, None]))

model = keras.Sequential([keras.Input((6,), batch_size=4), Smooth(), layers.Dense(1)])
model.compile("adam", "mse")
x = np.random.rand(16, 6).astype("float32")

# %% check
model.fit(x, x[:, -1:], batch_size=4, verbose=0)
result = model.get_weights()
