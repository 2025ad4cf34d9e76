"""A loss function forgets to return its value."""
# raises: TypeError

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((3,)), layers.Dense(2)])
x, y = tf.random.normal((4, 3)), tf.random.normal((4, 2))

# %%
def huber_like(truth, guess):
    tf.reduce_mean(tf.sqrt(1.0 + tf.square(truth - guess)))

# %% check
with tf.GradientTape() as tape:
    loss = huber_like(y, model(x))
result = tape.gradient(loss, model.trainable_variables)  # cause: bad-argument
