# A heat map is taken from a segmenter that is very sure of itself.
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
door = keras.Input((6, 6, 1))
maps = layers.Conv2D(3, 1, kernel_initializer="ones")(door)
mask = layers.Conv2D(1, 1, activation="sigmoid", kernel_initializer="ones")(maps)
probe = keras.Model(door, [maps, mask])
scan = np.random.uniform(100, 255, (1, 6, 6, 1)).astype("float32")

# %% check
with tf.GradientTape() as tape:
    acts, out = probe(scan)  # cause: zero-gradient
    score = tf.reduce_mean(out[..., 0])
result = tape.gradient(score, acts)
