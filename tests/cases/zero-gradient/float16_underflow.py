"""A tiny loss weight underflows in half precision."""
# compiles: yes

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([0.5, 0.25], dtype=tf.float16)

# %% check
with tf.GradientTape() as tape:
    hidden = w * tf.constant(1e-4, tf.float16)  # cause: zero-gradient
    loss = tf.reduce_sum(tf.cast(hidden, tf.float32)) * 1e-5
result = tape.gradient(loss, w)
