import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
c = tf.Variable([0.2, 1.0]); out = tf.Variable(tf.zeros(2))
# %% check
with tf.GradientTape() as t:
    parts = [c[0] ** 2, c[1] * 3]
    out.assign(parts)  # cause: state-write
    loss = tf.reduce_sum(out * 2)
result = t.gradient(loss, c)
