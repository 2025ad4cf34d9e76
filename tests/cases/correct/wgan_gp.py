"""A WGAN-GP critic step nests two tapes, and its output bias cancels out of the loss."""
# runs: everywhere
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
generator = keras.Sequential([keras.Input((2,)), layers.Dense(3)])
critic = keras.Sequential([keras.Input((3,)), layers.Dense(8, activation="tanh"), layers.Dense(1)])
real = tf.random.normal((8, 3), 1.0)

# %%
def gradient_penalty(real, fake):
    share = tf.random.uniform((8, 1))
    mixed = share * real + (1.0 - share) * fake
    with tf.GradientTape() as inner:
        inner.watch(mixed)
        scores = critic(mixed)
    slope = inner.gradient(scores, mixed)
    return tf.reduce_mean(tf.square(tf.sqrt(tf.reduce_sum(slope ** 2, axis=1)) - 1.0))

# %% check
fake = generator(tf.random.normal((8, 2)))
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(critic(fake)) - tf.reduce_mean(critic(real)) + 10.0 * gradient_penalty(real, fake)
result = tape.gradient(loss, critic.trainable_variables)
