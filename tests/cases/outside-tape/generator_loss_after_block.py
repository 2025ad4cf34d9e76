"""A GAN step opens two tapes, and the generator's loss has slipped out of the block."""
# raises: ValueError

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
generator = keras.Sequential([keras.Input((2,)), layers.Dense(4)])
judge = keras.Sequential([keras.Input((4,)), layers.Dense(5, activation="tanh"), layers.Dense(1)])
bce = keras.losses.BinaryCrossentropy(from_logits=True)
g_opt, d_opt = keras.optimizers.Adam(), keras.optimizers.Adam()
real = tf.random.normal((8, 4), 1.0)

# %%
def train_step(real):
    with tf.GradientTape() as g_tape, tf.GradientTape() as d_tape:
        on_fake = judge(generator(tf.random.normal((8, 2))))
        on_real = judge(real)
        d_loss = bce(tf.ones((8, 1)), on_real) + bce(tf.zeros((8, 1)), on_fake)
    g_loss = bce(tf.ones((8, 1)), on_fake)  # cause: outside-tape
    d_grads = d_tape.gradient(d_loss, judge.trainable_variables)
    g_grads = g_tape.gradient(g_loss, generator.trainable_variables)
    d_opt.apply_gradients(zip(d_grads, judge.trainable_variables))
    g_opt.apply_gradients(zip(g_grads, generator.trainable_variables))
    return g_grads

# %% check
result = train_step(real)
