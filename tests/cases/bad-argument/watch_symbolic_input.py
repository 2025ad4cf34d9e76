"""A saliency recipe from TensorFlow 1 watches the model's symbolic input."""
# raises: ValueError

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
pixels = keras.Input((6,))
model = keras.Model(pixels, layers.Dense(3)(layers.Dense(4, activation="relu")(pixels)))

# %% check
with tf.GradientTape() as tape:
    tape.watch(model.input)  # cause: bad-argument
    score = model.output[:, 0]
result = tape.gradient(score, model.input)
