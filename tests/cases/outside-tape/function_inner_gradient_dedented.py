"""A compiled residual takes its derivative after the outer tape has closed."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(2.0)
@tf.function
def second(x):
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = w * x**3
    slope = inner.gradient(y, x)  # cause: outside-tape
    return outer.gradient(slope, x)
second(tf.constant(1.0))

# %% check
result = second(tf.constant(2.0))
