"""An angle's error is wrapped with a rounded multiple of a turn."""
# compiles: yes

import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
angle = tf.Variable([7.0, -5.0])

# %% check
with tf.GradientTape() as tape:
    error = angle - 1.0
    wrapped = error - 2 * np.pi * tf.round(error / (2 * np.pi))
    loss = tf.reduce_sum(wrapped**2)
result = tape.gradient(loss, angle)
