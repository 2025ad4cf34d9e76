"""An actor-critic loss takes its advantage out through NumPy, so that the actor does not train the critic."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
observation = keras.Input((3,))
trunk = layers.Dense(6, activation="tanh")(observation)
agent = keras.Model(observation, [layers.Dense(2)(trunk), layers.Dense(1)(trunk)])
states, returns, actions = tf.random.normal((8, 3)), tf.random.normal((8,)), tf.constant([0, 1] * 4)

# %% check
with tf.GradientTape() as tape:
    logits, values = agent(states)
    advantage = returns.numpy() - values.numpy()[:, 0]
    actor_loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(actions, logits) * advantage)
    loss = actor_loss + 0.5 * tf.reduce_mean(tf.square(returns - values[:, 0]))
result = tape.gradient(loss, agent.trainable_variables)
