# A detached code is also scaled by its largest value, read in NumPy.
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
enc, dec, x = layers.Dense(3), layers.Dense(4), tf.random.normal((5, 4))

# %% check
with tf.GradientTape() as tape:
    z = enc(x)
    top = float(tf.reduce_max(tf.abs(z)))
    z = tf.stop_gradient(z)  # cause: stop-gradient
    loss = tf.reduce_mean((dec(z / top) - x) ** 2)
result = tape.gradient(loss, enc.trainable_variables + dec.trainable_variables)
