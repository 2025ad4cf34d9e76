import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
k = tf.Variable(0.5)
def run():
    x = tf.Variable(1.0); v = tf.Variable(0.0); xs = []
    for _ in range(4):
        v.assign_sub(0.1 * k * x)  # cause: state-write
        x.assign_add(0.1 * v)  # cause: state-write
        xs.append(tf.identity(x))
    return tf.stack(xs)
# %% check
with tf.GradientTape() as t:
    loss = tf.reduce_sum(run() ** 2)
result = t.gradient(loss, k)
