"""Integrated gradients builds its path before the tape and watches the path."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((5,)), layers.Dense(6, activation="tanh"), layers.Dense(3, activation="softmax")])
sample = tf.random.normal((1, 5))

# %% check
path = tf.linspace(0.0, 1.0, 8)[:, None] * sample
with tf.GradientTape() as tape:
    tape.watch(path)
    chance = model(path)[:, 1]
result = tf.reduce_mean(tape.gradient(chance, path), axis=0) * sample
