# A layer rounds its activations up to whole numbers.
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
class Spikes(layers.Layer):
    def call(self, v):
        scaled = 4 * v
        return tf.math.ceil(scaled) / 4  # cause: no-gradient-op

door = keras.Input((5,))
h = layers.PReLU()(layers.Dense(6)(door))
h = layers.LayerNormalization()(Spikes()(h))
model = keras.Model(door, layers.Dense(1, "sigmoid")(h))
model.compile("adam", "binary_crossentropy", metrics=["accuracy"])
x = np.random.randn(32, 5)

# %% check
model.fit(x, x[:, 0] > 0, epochs=2, batch_size=16, verbose=0)
result = model.get_weights()
