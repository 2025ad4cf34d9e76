import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
a = tf.Variable(0.3); R = tf.Variable(tf.eye(2))
# %% check
with tf.GradientTape() as t:
    R.assign([[tf.cos(a), -tf.sin(a)], [tf.sin(a), 1]])  # cause: state-write
    loss = tf.reduce_sum(R @ tf.constant([[1.0], [2.0]]))
result = t.gradient(loss, a)
