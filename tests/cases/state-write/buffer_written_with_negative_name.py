import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
a = tf.Variable(0.3)
# %% check
with tf.GradientTape() as t:
    M = tf.Variable(tf.zeros(3))
    for i in (0, -1):
        M[i].assign(a * i + a)  # cause: state-write
    loss = tf.reduce_sum(M ** 2)
result = t.gradient(loss, a)
