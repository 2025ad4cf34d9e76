# The angle between two equal rotations is differentiated.
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
def unit(q):
    return q / tf.norm(q, axis=-1, keepdims=True)

def angle(a, b):
    cosine = tf.abs(tf.reduce_sum(unit(a) * unit(b), -1))
    return 2 * tf.acos(tf.clip_by_value(cosine, -1.0, 1.0))  # cause: non-finite

wanted = tf.constant([[1.0, 0, 0, 0], [0, 1.0, 0, 0]])
guess = tf.Variable([[2.0, 0, 0, 0], [0.3, 1.0, 0.1, 0]])

# %% check
with tf.GradientTape() as g:
    total = tf.reduce_sum(angle(guess, wanted))
result = g.gradient(total, guess)
