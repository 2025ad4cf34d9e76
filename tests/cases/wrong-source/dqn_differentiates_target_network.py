"""The online network makes the loss, but the gradient is asked of its clone."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
online = keras.Sequential([keras.Input((3,)), layers.Dense(5, activation="tanh"), layers.Dense(2)])
frozen = keras.models.clone_model(online)
frozen.set_weights(online.get_weights())
states, goals = tf.random.normal((6, 3)), tf.random.normal((6, 2))

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(online(states) - goals))
result = tape.gradient(loss, frozen.trainable_variables)  # cause: wrong-source|unused-source
