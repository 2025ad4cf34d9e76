"""A compiled GAN step takes both gradients from one tape."""
# raises: RuntimeError

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
generator = keras.Sequential([keras.Input((2,)), layers.Dense(3)])
judge = keras.Sequential([keras.Input((3,)), layers.Dense(1)])

# %%
@tf.function
def gradients(noise):
    with tf.GradientTape() as tape:
        verdict = judge(generator(noise))
        g_loss = tf.reduce_mean(tf.nn.softplus(-verdict))
        d_loss = tf.reduce_mean(tf.nn.softplus(verdict))
    g_grads = tape.gradient(g_loss, generator.trainable_variables)
    d_grads = tape.gradient(d_loss, judge.trainable_variables)  # cause: tape-spent
    return g_grads, d_grads

# %% check
result = gradients(tf.random.normal((4, 2)))
