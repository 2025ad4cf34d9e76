"""An image attack rounds to pixel values, blurs in SciPy and caches the result in a variable."""

import keras
import tensorflow as tf
from keras import layers
from scipy import ndimage

keras.utils.set_random_seed(0)
classifier = keras.Sequential([keras.Input((5, 5)), layers.Flatten(), layers.Dense(3)])
photo = tf.random.uniform((1, 5, 5))
delta = tf.Variable(tf.random.normal((1, 5, 5), stddev=0.01), name="delta")
shown = tf.Variable(tf.zeros((1, 5, 5)), trainable=False)

# %% check
with tf.GradientTape() as tape:
    pixels = tf.floor((photo + delta) * 255.0) / 255.0  # cause: no-gradient-op
    blurred = ndimage.gaussian_filter(pixels.numpy(), 0.5)  # cause: left-tensorflow
    shown.assign(blurred)  # cause: state-write
    loss = -classifier(shown)[0, 1]
result = tape.gradient(loss, delta)
