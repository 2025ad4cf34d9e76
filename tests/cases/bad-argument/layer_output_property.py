"""The source is a symbolic layer output."""
# raises: AttributeError

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
inputs = keras.Input((3,))
model = keras.Model(inputs, layers.Dense(1)(layers.Dense(2, name="mid")(inputs)))

# %% check
with tf.GradientTape() as tape:
    score = model(tf.ones((1, 3)))
result = tape.gradient(score, model.get_layer("mid").output)  # cause: bad-argument
