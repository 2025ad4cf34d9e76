"""A physics-informed network takes first and second derivatives inside its training tape."""
# compiles: yes

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((2,)), layers.Dense(8, activation="tanh"), layers.Dense(1)])
x, t = tf.random.uniform((10, 1), -1.0, 1.0), tf.random.uniform((10, 1))

# %%
def residual(x, t):
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([x, t])
        u = net(tf.concat([x, t], axis=1))
        u_x = tape.gradient(u, x)
    return tape.gradient(u, t) + u * u_x - 0.01 * tape.gradient(u_x, x)

# %% check
with tf.GradientTape() as outer:
    start = net(tf.concat([x, tf.zeros_like(x)], axis=1))
    loss = tf.reduce_mean(tf.square(residual(x, t))) + tf.reduce_mean(tf.square(start + tf.sin(np.pi * x)))
result = outer.gradient(loss, net.trainable_variables)
