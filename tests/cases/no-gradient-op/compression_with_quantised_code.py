"""A compressing autoencoder is trained with its code limited to whole-number levels."""
# runs: everywhere
# %%
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)

encoder = keras.Sequential([keras.Input((6,)), keras.layers.Dense(3, activation="tanh")])
decoder = keras.Sequential([keras.Input((3,)), keras.layers.Dense(6)])
signals = tf.random.normal((10, 6))

def quantise(code, levels=4.0):
    return tf.round(code * levels) / levels  # cause: no-gradient-op

# %% check
with tf.GradientTape() as tape:
    code = quantise(encoder(signals))
    distortion = tf.reduce_mean((decoder(code) - signals) ** 2)
print("distortion", distortion.numpy(), "distinct values", len(np.unique(code.numpy())))
result = tape.gradient(distortion, encoder.trainable_variables + decoder.trainable_variables)
