"""A discriminator learns from fakes that were made before its tape."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
generator, critic = (keras.Sequential([keras.Input((2,)), layers.Dense(size)]) for size in (2, 1))
optimizers, bce = [keras.optimizers.Adam() for _ in range(2)], keras.losses.BinaryCrossentropy(from_logits=True)

# %% check
pool = []
for _ in range(3):
    pool.append(generator(tf.random.normal((4, 2))).numpy())
    with tf.GradientTape() as tape:
        loss = bce(tf.zeros((4, 1)), critic(pool[0])) + bce(tf.ones((4, 1)), critic(tf.random.normal((4, 2))))
    optimizers[0].apply(tape.gradient(loss, critic.trainable_variables), critic.trainable_variables)
    with tf.GradientTape() as tape:
        loss = bce(tf.ones((4, 1)), critic(generator(tf.random.normal((4, 2)))))
    optimizers[1].apply(tape.gradient(loss, generator.trainable_variables), generator.trainable_variables)
result = generator.get_weights()
