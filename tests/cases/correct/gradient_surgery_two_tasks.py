"""Each head's loss is differentiated for the shared trunk only."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
trunk, heads = layers.Dense(4, "tanh"), [layers.Dense(1), layers.Dense(1)]
x = tf.random.normal((8, 3))

# %% check
with tf.GradientTape(persistent=True) as tape:
    hidden = trunk(x)
    losses = [tf.reduce_mean((head(hidden) - 1) ** 2) for head in heads]
result = [tape.gradient(loss, trunk.trainable_variables) for loss in losses]
