"""One batch of a compiled epoch holds a zero."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(1.0)
@tf.function
def epoch():
    for x in tf.data.Dataset.from_tensor_slices([1.0, 2.0, 0.0, 3.0]):
        with tf.GradientTape() as tape:
            loss = tf.sqrt(w * x)  # cause: non-finite
        w.assign_sub(0.1 * tape.gradient(loss, w))

# %% check
epoch()
result = w.numpy()
