"""A compiled branch takes the root of a variable that is zero."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([0.0, 1.0])
@tf.function
def step(flag):
    with tf.GradientTape() as tape:
        if flag:
            out = tf.sqrt(w)  # cause: non-finite
        else:
            out = w * 2
        loss = tf.reduce_sum(out)
    return tape.gradient(loss, w)

# %% check
result = step(tf.constant(True))
