"""An image is updated outside the tape from its own gradient."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((8, 8, 1)), layers.Conv2D(2, 3, activation="tanh")])
image = tf.random.uniform((1, 8, 8, 1))

# %% check
for _ in range(6):
    with tf.GradientTape() as tape:
        tape.watch(image)
        loss = tf.reduce_mean(model(image) ** 2)
    gradient = tape.gradient(loss, image)
    image = tf.clip_by_value(image + 0.01 * gradient / (tf.math.reduce_std(gradient) + 1e-8), 0, 1)
result = image
