"""A tf_keras model with BatchNorm, dropout and a regulariser trains under fit."""

import numpy as np
import tensorflow as tf
import tf_keras

tf_keras.utils.set_random_seed(0)
x, y = np.random.normal(size=(16, 4)).astype("float32"), np.random.randint(0, 2, (16, 1))
model = tf_keras.Sequential()
model.add(tf_keras.layers.Dense(5, kernel_regularizer="l2", input_shape=(4,)))
model.add(tf_keras.layers.BatchNormalization())
model.add(tf_keras.layers.Dropout(0.2))
model.add(tf_keras.layers.Dense(1, activation="sigmoid"))
model.compile(optimizer="adam", loss="binary_crossentropy", metrics=["accuracy"])

# %% check
model.fit(x, y, batch_size=8, epochs=2, verbose=0)
result = model.get_weights()
