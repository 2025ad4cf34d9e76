"""Double DQN picks the next action with the online network and moves its target network slowly."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
online = keras.Sequential([keras.Input((3,)), layers.Dense(6, activation="relu"), layers.Dense(2)])
target = keras.models.clone_model(online)
optimizer = keras.optimizers.Adam(0.01)
states, later, rewards = tf.random.normal((8, 3)), tf.random.normal((8, 3)), tf.random.normal((8,))
actions = tf.constant([0, 1] * 4)

# %% check
target.set_weights(online.get_weights())
for step in range(3):
    with tf.GradientTape() as tape:
        best = tf.argmax(online(later), axis=1)
        goal = rewards + 0.9 * tf.gather(target(later), best, batch_dims=1)
        loss = keras.losses.huber(goal, tf.gather(online(states), actions, batch_dims=1))
    result = tape.gradient(loss, online.trainable_variables)
    optimizer.apply_gradients(zip(result, online.trainable_variables))
    for slow, fast in zip(target.weights, online.weights):
        slow.assign(0.9 * slow + 0.1 * fast)
