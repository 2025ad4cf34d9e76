"""A compiled loop takes the logarithm of a value that turns negative."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(2.0)
@tf.function
def run():
    x = w * 1.0
    for _ in tf.range(4):
        x = tf.math.log(x)  # cause: non-finite
    return x

# %% check
with tf.GradientTape() as tape:
    loss = run()
result = tape.gradient(loss, w)
