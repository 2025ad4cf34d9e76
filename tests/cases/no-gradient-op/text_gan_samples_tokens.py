"""A text generator samples tokens for its discriminator."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
writer = keras.Sequential([keras.Input((3,)), layers.Dense(7)])
reader = keras.Sequential([keras.Input((4,), dtype="int32"), layers.Embedding(7, 3), layers.Flatten(), layers.Dense(1)])

# %% check
with tf.GradientTape() as tape:
    logits = writer(tf.random.normal((5, 3)))
    tokens = tf.random.categorical(logits, 4)  # cause: no-gradient-op
    loss = tf.reduce_mean(tf.nn.softplus(-reader(tokens)))
result = tape.gradient(loss, writer.trainable_variables)
