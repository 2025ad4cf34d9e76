# edits: none
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
a, b = tf.constant(1.0), tf.constant(2.0)
# %% check
with tf.GradientTape(persistent=True) as tape:
    y = a * b
result = [tape.gradient(y, s) for s in (a, b)]  # cause: not-watched
