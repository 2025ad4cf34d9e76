"""An ordinal loss compares the argmax class with the label, so fit finds no gradients."""
# runs: everywhere
# raises: ValueError
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
x = np.random.normal(size=(32, 6)).astype("float32")
stars = np.random.randint(0, 5, size=(32,)).astype("float32")

# %%
def star_distance(y_true, y_pred):
    guess = tf.argmax(y_pred, axis=-1)  # cause: no-gradient-op
    gap = tf.cast(guess, tf.float32) - tf.reshape(y_true, [-1])
    return tf.square(gap)

model = keras.Sequential([keras.Input((6,)), layers.Dense(8, activation="tanh"), layers.Dense(5, activation="softmax")])
model.compile(optimizer="adam", loss=star_distance)

# %% check
model.fit(x, stars, batch_size=16, epochs=2, verbose=0)
result = model.get_weights()
