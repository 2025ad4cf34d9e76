"""A Euclidean loss under fit meets an all-zero sample, and the weights turn into NaN."""
# runs: everywhere
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
x = np.random.normal(size=(16, 3)).astype("float32")
x[5] = 0.0
y = x[:, :2] * 2.0

# %%
def euclidean(y_true, y_pred):
    squared = tf.reduce_sum(tf.square(y_true - y_pred), axis=-1)
    return tf.sqrt(squared)  # cause: non-finite

model = keras.Sequential([keras.Input((3,)), layers.Dense(6, activation="tanh"), layers.Dense(2)])
model.compile(optimizer="adam", loss=euclidean)

# %% check
history = model.fit(x, y, batch_size=16, epochs=3, verbose=0)
print(history.history["loss"])
result = model.get_weights()
