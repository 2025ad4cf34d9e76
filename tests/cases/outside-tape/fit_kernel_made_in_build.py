"""A noisy layer combines its weights once in build, where no tape is recording."""
# runs: everywhere
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
states = np.random.normal(size=(32, 4)).astype("float32")
returns = np.random.normal(size=(32, 2)).astype("float32")

# %%
class Noisy(layers.Layer):
    def build(self, shape):
        self.mean = self.add_weight(shape=(shape[-1], 6), name="mean")
        self.spread = self.add_weight(shape=(shape[-1], 6), name="spread")
        self.noise = tf.random.normal((shape[-1], 6))
        self.mixed = self.mean + self.spread * self.noise  # cause: outside-tape

    def call(self, h):
        return tf.tanh(h @ self.mixed)

# %% check
model = keras.Sequential([keras.Input((4,)), Noisy(), layers.Dense(2)])
model.compile(optimizer="adam", loss="mse")
model.fit(states, returns, batch_size=16, epochs=2, verbose=0)
result = model.get_weights()
