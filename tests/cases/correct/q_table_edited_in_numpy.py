"""Q-learning copies the network's own predictions and overwrites the entries of the actions taken."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((3,)), layers.Dense(6, activation="tanh"), layers.Dense(2)])
optimizer = keras.optimizers.SGD(0.05)
states, later = np.random.rand(2, 6, 3).astype("float32")
actions, rewards = np.array([0, 1, 1, 0, 1, 0]), np.random.rand(6)

# %% check
for step in range(2):
    goals = model.predict(states, verbose=0)
    goals[np.arange(6), actions] = rewards + 0.9 * model.predict(later, verbose=0).max(axis=1)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(states) - goals))
    result = tape.gradient(loss, model.trainable_variables)
    optimizer.apply_gradients(zip(result, model.trainable_variables))
