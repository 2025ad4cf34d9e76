"""The generator's adversarial term is scored before the tape opens."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
generator = keras.Sequential([keras.Input((2,)), layers.Dense(3)])
judge = keras.Sequential([keras.Input((3,)), layers.Dense(1)])
z = tf.random.normal((4, 2))

# %% check
verdict = judge(generator(z))  # cause: outside-tape
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.abs(generator(z) - 1)) + tf.reduce_mean(tf.nn.softplus(-verdict))
result = tape.gradient(loss, generator.trainable_variables)
