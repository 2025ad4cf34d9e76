# A LayerNorm follows a layer with one unit.
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((3,)), layers.Dense(4, "tanh"), layers.Dense(1), layers.LayerNormalization()])
x = tf.random.normal((8, 3))

# %% check
with tf.GradientTape() as tape:
    out = net(x)  # cause: zero-gradient
    loss = tf.reduce_mean((out - x[:, :1]) ** 2)
result = tape.gradient(loss, net.trainable_variables)
