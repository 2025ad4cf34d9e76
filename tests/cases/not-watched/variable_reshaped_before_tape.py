import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(tf.ones(4))
# %% check
w = tf.reshape(w, (2, 2))
with tf.GradientTape() as t:
    loss = tf.reduce_sum(w @ w)
result = t.gradient(loss, w)  # cause: not-watched
