import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([1.0, 2.0])
def f():
    out = tf.Variable(tf.ones((4, 2)))
    for i in range(3):
        out[i].assign(w * i)  # cause: state-write
    return out
# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(f() ** 2)
result = tape.gradient(loss, w)
