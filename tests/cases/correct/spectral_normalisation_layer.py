"""Keras's SpectralNormalization rewrites its kernel by power iteration inside the tape."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
critic = keras.Sequential([keras.Input((4,)), layers.SpectralNormalization(layers.Dense(5, activation="tanh")), layers.Dense(1)])
optimizer = keras.optimizers.SGD(0.05)
x, y = tf.random.normal((8, 4)), tf.random.normal((8, 1))

# %% check
for step in range(3):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(critic(x, training=True) - y))
    result = tape.gradient(loss, critic.trainable_variables)
    optimizer.apply_gradients(zip(result, critic.trainable_variables))
