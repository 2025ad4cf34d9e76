"""The Jacobian of a decoder is taken at a latent code that was made with trainable=False."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
decoder = keras.Sequential([keras.Input((2,)), layers.Dense(4, activation="tanh")])
latent = tf.Variable([[0.2, -0.4]], trainable=False, name="latent")

# %% check
with tf.GradientTape() as tape:
    picture = decoder(latent)
result = tape.jacobian(picture, latent)  # cause: not-watched
