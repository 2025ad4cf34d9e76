"""The target is a sum of fractional parts."""
# compiles: yes

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
phase = tf.Variable([1.3, 2.6])

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(phase - tf.floor(phase))
result = tape.gradient(loss, phase)
