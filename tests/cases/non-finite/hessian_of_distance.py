# The curvature of a power of a distance is taken where that distance is 0.
# compiles: yes
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
p = tf.Variable([0.0, 1.0])

def potential(p):
    r = tf.abs(p)
    return tf.reduce_sum(r**1.5)  # cause: non-finite

# %% check
with tf.GradientTape() as outer:
    with tf.GradientTape() as inner:
        e = potential(p)
    force = inner.gradient(e, p)
    size = tf.reduce_sum(force)
result = outer.gradient(size, p)
