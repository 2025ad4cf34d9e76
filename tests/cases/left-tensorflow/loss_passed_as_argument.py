"""The loss function is an argument, and works in NumPy."""

import numpy as np
import tensorflow as tf

tf.random.set_seed(0)
w = tf.Variable([1.0, 2.0])

def gradient_of(objective):
    with tf.GradientTape() as tape:
        value = tf.convert_to_tensor(objective(w * 2.0))
    return tape.gradient(value, w)

# %% check
result = gradient_of(lambda guess: np.linalg.norm(guess))  # cause: left-tensorflow
