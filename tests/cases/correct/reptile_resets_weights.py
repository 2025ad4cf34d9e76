"""Reptile trains on a task, then moves the saved weights toward the result in NumPy."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((1,)), layers.Dense(5, activation="tanh"), layers.Dense(1)])
optimizer = keras.optimizers.SGD(0.05)
x = tf.random.uniform((8, 1), -2.0, 2.0)

# %% check
for phase in (0.3, 1.1):
    before = model.get_weights()
    for _ in range(2):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(x) - tf.sin(x + phase)))
        result = tape.gradient(loss, model.trainable_variables)
        optimizer.apply_gradients(zip(result, model.trainable_variables))
    model.set_weights([old + 0.5 * (new - old) for old, new in zip(before, model.get_weights())])
