"""An activation is copied with `copy.deepcopy`."""

import tensorflow as tf

tf.random.set_seed(0)
import copy

w = tf.Variable([1.0, 2.0])

# %% check
with tf.GradientTape() as tape:
    hidden = w * 2.0
    kept = tf.constant(hidden.numpy().tolist())  # cause: left-tensorflow
    loss = tf.reduce_sum(copy.deepcopy(kept))
result = tape.gradient(loss, w)
