"""A learned exponent below one meets a zero base."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
power, gain = tf.Variable(0.5), tf.Variable([1.0, 1.0])
@tf.function
def step(x):
    with tf.GradientTape() as tape:
        base = tf.nn.relu(x) * gain
        out = base**power  # cause: non-finite
        loss = tf.reduce_sum(out)
    return tape.gradient(loss, [power, gain])

# %% check
result = step(tf.constant([-1.0, 2.0]))
