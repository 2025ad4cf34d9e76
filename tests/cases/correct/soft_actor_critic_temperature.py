"""The temperature's loss treats the log-probabilities as constants."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
actor = keras.Sequential([keras.Input((3,)), layers.Dense(2)])
critic = keras.Sequential([keras.Input((4,)), layers.Dense(8, "tanh"), layers.Dense(1)])
log_alpha = tf.Variable(0.0)
states = tf.random.normal((8, 3))

# %% check
with tf.GradientTape(persistent=True) as tape:
    mean, log_std = tf.split(actor(states), 2, axis=1)
    noise = tf.random.normal(tf.shape(mean))
    action = tf.tanh(mean + tf.exp(log_std) * noise)
    log_prob = -0.5 * noise**2 - log_std - tf.math.log(1 - action**2 + 1e-6)
    actor_loss = tf.reduce_mean(tf.exp(log_alpha).numpy() * log_prob - critic(tf.concat([states, action], 1)))
    alpha_loss = -tf.reduce_mean(log_alpha * tf.stop_gradient(log_prob - 1.0))
result = [tape.gradient(actor_loss, actor.trainable_variables), tape.gradient(alpha_loss, log_alpha)]
