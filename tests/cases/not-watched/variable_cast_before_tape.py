import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(tf.ones(2))
# %% check
w = tf.cast(w, tf.float64)
with tf.GradientTape() as t:
    loss = tf.reduce_sum(w * w)
result = t.gradient(loss, w)  # cause: not-watched
