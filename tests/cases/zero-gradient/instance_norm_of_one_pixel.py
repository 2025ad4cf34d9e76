# A hand-written instance norm meets a map of one pixel.
# compiles: yes
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
conv, head = layers.Conv2D(4, 4, use_bias=False), layers.Dense(1)
img = tf.random.normal((3, 4, 4, 2))

def instance_norm(v):
    mean, var = tf.nn.moments(v, axes=[1, 2], keepdims=True)  # or: zero-gradient
    return (v - mean) * tf.math.rsqrt(var + 1e-5)  # cause: zero-gradient

# %% check
with tf.GradientTape() as tape:
    code = instance_norm(conv(img))
    hidden = tf.nn.relu(code)
    loss = tf.reduce_mean((head(hidden) - 1) ** 2)
result = tape.gradient(loss, conv.trainable_variables)
