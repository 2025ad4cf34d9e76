"""A compiled step calls a compiled model whose units are dead."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([-3.0, -1.0])
@tf.function
def model(x):
    return tf.nn.relu(w * x)  # cause: zero-gradient
@tf.function
def step(x):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum((model(x) - 1) ** 2)
    return tape.gradient(loss, w)

# %% check
result = step(tf.ones(2))
