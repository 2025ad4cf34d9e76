import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
a = tf.Variable(0.3); M = tf.Variable(tf.eye(2))
# %% check
with tf.GradientTape() as t:
    M[0, 1].assign(a * 2)  # cause: state-write
    M[1, 0].assign(a * a)  # cause: state-write
    loss = tf.linalg.det(M)
result = t.gradient(loss, a)
