"""A float16 convnet with BatchNorm trains under XLA, with loss scaling and two steps to an execution."""

import keras
import numpy as np
from keras import layers

keras.utils.set_random_seed(0)
keras.config.set_dtype_policy("mixed_float16")
x, y = np.random.rand(32, 6, 6, 1).astype("float32"), np.random.randint(0, 3, 32)
body = [layers.Conv2D(3, 3), layers.BatchNormalization(), layers.ReLU(), layers.MaxPooling2D(), layers.Flatten()]
model = keras.Sequential([keras.Input((6, 6, 1)), *body, layers.Dense(3, activation="softmax", dtype="float32")])
model.compile(optimizer="sgd", loss="sparse_categorical_crossentropy", jit_compile=True, steps_per_execution=2)

# %% check
model.fit(x, y, batch_size=8, epochs=2, verbose=0)
result = model.get_weights()
