"""A masked bidirectional GRU trains with weight averaging and gradient accumulation."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((5,)), layers.Embedding(9, 3, mask_zero=True), layers.Bidirectional(layers.GRU(2)), layers.Dense(1)])
model.compile(keras.optimizers.Adam(use_ema=True, gradient_accumulation_steps=2), "huber")

# %% check
model.fit(np.random.randint(0, 9, (16, 5)), np.ones((16, 1)), batch_size=4, verbose=0)
result = model.get_weights()
