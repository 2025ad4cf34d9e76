# Two losses are asked of one persistent tape in a loop, and the second goes through a buffer.
# %%
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
trunk, left, right = layers.Dense(4, activation="tanh"), layers.Dense(1), layers.Dense(1)
x = tf.random.normal((8, 3))
buffer = tf.Variable(tf.zeros((8, 4)), trainable=False)
left(trunk(x)), right(trunk(x))

# %% check
for _ in range(3):
    with tf.GradientTape(persistent=True) as tape:
        h = trunk(x)
        buffer.assign(h)  # cause: state-write
        costs = {left: tf.reduce_mean(left(h) ** 2), right: tf.reduce_mean((right(buffer) - 1) ** 2)}
    result = [tape.gradient(cost, trunk.trainable_weights + head.trainable_weights) for head, cost in costs.items()]
