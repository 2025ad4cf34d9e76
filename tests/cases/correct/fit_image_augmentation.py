"""Random augmentation and normalisation layers sit before the weights."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
norm = layers.Normalization()
x, y = np.random.rand(16, 8, 8, 3).astype("float32"), np.random.randint(0, 3, 16)
norm.adapt(x)
model = keras.Sequential([keras.Input((8, 8, 3)), layers.RandomFlip(), layers.RandomRotation(0.1), norm, layers.SeparableConv2D(4, 3), layers.GroupNormalization(2), layers.GaussianNoise(0.1), layers.GlobalMaxPooling2D(), layers.Dense(3, activation="softmax", activity_regularizer="l2")])
model.compile("rmsprop", "sparse_categorical_crossentropy")

# %% check
model.fit(x, y, batch_size=8, verbose=0)
result = model.get_weights()
