"""Grad-CAM picks the top class with argmax and differentiates an intermediate output."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
pixels = keras.Input((8, 8, 1))
maps = layers.Conv2D(4, 3, activation="relu")(pixels)
probe = keras.Model(pixels, [maps, layers.Dense(3)(layers.GlobalAveragePooling2D()(maps))])
digit = np.random.rand(1, 8, 8, 1).astype("float32")

# %% check
with tf.GradientTape() as tape:
    activations, scores = probe(digit)
    top = scores[:, tf.argmax(scores[0])]
result = tape.gradient(top, activations)
heat = np.maximum((activations.numpy() * result.numpy().mean(axis=(1, 2))).sum(-1), 0.0)
