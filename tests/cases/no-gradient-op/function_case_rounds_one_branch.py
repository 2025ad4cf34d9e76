"""The branch that runs is the one that rounds."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([1.3, 2.6])
@tf.function
def step(mode):
    with tf.GradientTape() as tape:
        if mode > 0:
            code = tf.round(w)  # cause: no-gradient-op
        else:
            code = w * 1.0
        loss = tf.reduce_sum(code**2)
    return tape.gradient(loss, w)

# %% check
result = step(tf.constant(1))
