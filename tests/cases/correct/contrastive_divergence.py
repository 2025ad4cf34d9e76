"""An energy model draws its negatives by Langevin steps of its own."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
energy = keras.Sequential([keras.Input((2,)), layers.Dense(6, activation="tanh"), layers.Dense(1)])
data = tf.random.normal((8, 2))

# %% check
samples = tf.random.normal((8, 2))
for _ in range(3):
    with tf.GradientTape() as inner:
        inner.watch(samples)
        total = energy(samples)
    samples = samples - 0.1 * inner.gradient(total, samples) + 0.01 * tf.random.normal((8, 2))
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(energy(data)) - tf.reduce_mean(energy(samples))
result = tape.gradient(loss, energy.trainable_variables)
