"""A typo makes the loss compare the labels with themselves."""
# raises: ValueError

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
x, y = np.random.normal(size=(16, 4)).astype("float32"), np.random.rand(16, 2).astype("float32")

# %%
def log_error(y_true, y_pred):
    return tf.reduce_mean(tf.square(tf.math.log1p(y_true) - tf.math.log1p(y_true)), axis=-1)


model = keras.Sequential([keras.Input((4,)), layers.Dense(2, activation="softplus")])
model.compile(optimizer="adam", loss=log_error)

# %% check
model.fit(x, y, batch_size=8, verbose=0)  # cause: unused-source
result = model.get_weights()
