"""Keras's own LoRA starts one factor at zero."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((4,)), layers.Dense(4, "gelu"), layers.Dense(1)])
model.layers[0].enable_lora(2)
model.compile("adam", "huber")

# %% check
model.fit(np.random.rand(16, 4), np.random.rand(16), batch_size=4, verbose=0)
result = model.get_weights()
