import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.constant([1.0, 2.0]); label = tf.constant([0.0, 1.0])
# %% check
with tf.GradientTape() as tape:
    tape.watch(label)
    x = x / 255
    y = tf.reduce_sum((x - label) ** 2)
result = tape.gradient(y, x)  # cause: not-watched
