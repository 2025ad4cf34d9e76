"""A GAN trains both networks for a few steps from two parallel tapes."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
generator = keras.Sequential([keras.Input((2,)), layers.Dense(5, activation="relu"), layers.Dense(3)])
judge = keras.Sequential([keras.Input((3,)), layers.Dense(5), layers.LeakyReLU(), layers.Dense(1)])
bce = keras.losses.BinaryCrossentropy(from_logits=True)
g_opt, d_opt = keras.optimizers.Adam(0.01), keras.optimizers.Adam(0.01)

# %% check
for step in range(3):
    with tf.GradientTape() as g_tape, tf.GradientTape() as d_tape:
        on_fake = judge(generator(tf.random.normal((8, 2))))
        on_real = judge(tf.random.normal((8, 3), 1.0))
        g_loss = bce(tf.ones_like(on_fake), on_fake)
        d_loss = bce(tf.ones_like(on_real), on_real) + bce(tf.zeros_like(on_fake), on_fake)
    result = g_tape.gradient(g_loss, generator.trainable_variables), d_tape.gradient(d_loss, judge.trainable_variables)
    g_opt.apply_gradients(zip(result[0], generator.trainable_variables))
    d_opt.apply_gradients(zip(result[1], judge.trainable_variables))
