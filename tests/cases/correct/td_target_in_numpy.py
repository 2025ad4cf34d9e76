"""Q-learning builds its target in NumPy from the same network before the tape opens, on purpose."""
# runs: everywhere
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((4,)), layers.Dense(8, activation="tanh"), layers.Dense(2)])
states, later = np.random.rand(2, 10, 4).astype("float32")
actions, rewards = np.random.randint(0, 2, 10), np.random.rand(10).astype("float32")

# %% check
future = model(later).numpy().max(axis=1)
goal = rewards + 0.95 * future
with tf.GradientTape() as tape:
    chosen = tf.gather(model(states), actions, batch_dims=1)
    loss = tf.reduce_mean(tf.square(goal - chosen))
result = tape.gradient(loss, model.trainable_variables)
