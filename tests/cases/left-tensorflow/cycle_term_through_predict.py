"""The cycle of a CycleGAN goes through `predict`."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
forth, back = (keras.Sequential([keras.Input((3,)), layers.Dense(3)]) for _ in range(2))
x = tf.random.normal((4, 3))

# %% check
with tf.GradientTape() as tape:
    fake = forth(x)
    cycled = back.predict_on_batch(fake.numpy())  # cause: left-tensorflow
    loss = tf.reduce_mean(fake**2) + 10 * tf.reduce_mean(tf.abs(x - cycled))
result = tape.gradient(loss, forth.trainable_variables)
