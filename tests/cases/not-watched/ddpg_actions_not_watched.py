"""DDPG asks for the slope of the critic at replayed actions that the tape never watched."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
critic = keras.Sequential([keras.Input((5,)), layers.Dense(6, activation="tanh"), layers.Dense(1)])
states, actions = tf.random.normal((8, 3)), tf.random.normal((8, 2))

# %% check
with tf.GradientTape() as tape:
    q = critic(tf.concat([states, actions], axis=1))
result = tape.gradient(q, actions)  # cause: not-watched
