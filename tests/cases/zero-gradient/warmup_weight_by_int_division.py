# A term's weight comes from an integer division, in a compiled step.
# says: `beta`
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
mu_net, epoch, ramp = layers.Dense(2), 3, 10
beta = epoch // ramp
x = tf.random.normal((8, 3))
mu_net(x)

@tf.function
def step():
    with tf.GradientTape() as tape:
        kl = tf.reduce_mean(mu_net(x) ** 2)
        total = kl * beta  # cause: zero-gradient
    return tape.gradient(total, mu_net.trainable_variables)

# %% check
result = step()
