"""A model compiled with XLA casts its hidden image to uint8."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
x = np.random.rand(16, 4).astype("float32")

# %%
class ToPixels(layers.Layer):
    def call(self, h):
        pixels = tf.cast(h * 255.0, tf.uint8)  # cause: no-gradient-op
        return tf.cast(pixels, tf.float32) / 255.0


model = keras.Sequential([keras.Input((4,)), layers.Dense(4, activation="sigmoid"), ToPixels(), layers.Dense(4)])
model.compile(optimizer="adam", loss="mse", jit_compile=True)

# %% check
model.fit(x, x, batch_size=8, epochs=2, verbose=0)
result = model.get_weights()
