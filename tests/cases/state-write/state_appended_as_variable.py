import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
k = tf.Variable(0.5)
# %% check
with tf.GradientTape() as t:
    x = tf.Variable(1.0, trainable=False); xs = []
    for _ in range(3):
        x.assign(x * k)  # cause: state-write
        xs.append(x)
    loss = tf.reduce_sum(tf.stack(xs))
result = t.gradient(loss, k)
