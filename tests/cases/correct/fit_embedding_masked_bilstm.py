"""A padded text classifier under a stock fit, with class weights and validation."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((6,), dtype="int32"), layers.Embedding(20, 4, mask_zero=True), layers.Bidirectional(layers.LSTM(3)), layers.Dense(2)])
model.compile(keras.optimizers.AdamW(clipnorm=1.0), keras.losses.SparseCategoricalCrossentropy(from_logits=True), metrics=["accuracy"])
x, y = np.random.randint(0, 20, (24, 6)), np.random.randint(0, 2, 24)

# %% check
model.fit(x, y, batch_size=6, validation_split=0.25, class_weight={0: 1.0, 1: 2.0}, verbose=0)
result = model.get_weights()
