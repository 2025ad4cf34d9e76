"""Per-sample losses but the last are summed as floats."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w, xs = tf.Variable(1.5), [1.0, 2.0, 3.0]

# %% check
with tf.GradientTape() as tape:
    total = 0.0
    for x in xs:
        total = float(total) + (w * x - 1) ** 2  # cause: left-tensorflow
result = tape.gradient(total, w)
