"""A long discounted return weighs late rewards by almost nothing."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
gain = tf.Variable(0.5)

# %% check
with tf.GradientTape() as tape:
    total = tf.constant(0.0)
    for t in range(200):
        total = tf.sin(gain * t) + 0.9 * total
result = tape.gradient(total, gain)
