import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([2.0, 1.0]); d = tf.constant([1.0, 2.0], tf.float64)
# %% check
with tf.GradientTape() as tape:
    y = tf.Variable((w * 3).numpy(), dtype=tf.float64)  # cause: new-variable|left-tensorflow
    loss = tf.reduce_sum(y * d)
result = tape.gradient(loss, w)
