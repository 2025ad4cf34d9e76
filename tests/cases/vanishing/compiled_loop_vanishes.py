"""A recurrence in a compiled loop forgets its input."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w, start = tf.Variable(tf.eye(3) * 0.3), tf.Variable(tf.ones((1, 3)))
@tf.function
def step():
    with tf.GradientTape() as tape:
        state = start * 1.0
        for _ in tf.range(30):
            state = tf.tanh(state @ w + 0.5)
        loss = tf.reduce_sum(state)
    return tape.gradient(loss, [w, start])  # cause: vanishing

# %% check
result = step()
