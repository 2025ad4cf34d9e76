"""A generated image is converted to bytes for a classifier."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
latent = tf.Variable(tf.random.normal((4, 4, 3)))

# %% check
with tf.GradientTape() as tape:
    image = tf.image.convert_image_dtype(tf.sigmoid(latent), tf.uint8)  # cause: no-gradient-op
    loss = tf.reduce_mean(tf.image.resize(image, (8, 8)))
result = tape.gradient(loss, latent)
