"""A critic's weights are clipped, and the loss is tracked, between steps."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
critic = keras.Sequential([keras.Input((2,)), layers.Dense(4), layers.LeakyReLU(), layers.Dense(1)])
optimizer, tracker = keras.optimizers.RMSprop(), keras.metrics.Mean()

# %% check
for _ in range(7):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(critic(tf.random.normal((8, 2)))) - tf.reduce_mean(critic(tf.random.normal((8, 2)) + 2))
        tracker.update_state(loss)
    optimizer.apply_gradients(zip(tape.gradient(loss, critic.trainable_variables), critic.trainable_variables))
    for weight in critic.trainable_variables:
        weight.assign(tf.clip_by_value(weight, -0.1, 0.1))
result = critic.get_weights()
