import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.constant([1.2, 2.7])
# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(tf.cast(tf.cast(x, tf.int32), tf.float32))  # allow: no-gradient-op
result = tape.gradient(loss, x)  # cause: not-watched
