"""Each block adds its activity penalty to a variable that the loss then reads."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
blocks = [layers.Dense(4, activation="tanh") for _ in range(3)]
activity = tf.Variable(0.0, trainable=False)
x, y = tf.random.normal((8, 4)), tf.random.normal((8, 4))

# %%
def forward(h):
    activity.assign(0.0)
    for block in blocks:
        h = block(h)
        activity.assign_add(tf.reduce_mean(tf.abs(h)))  # cause: state-write
    return h

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(forward(x) - y)) + 0.3 * activity
result = tape.gradient(loss, [w for block in blocks for w in block.trainable_variables])
