import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([1.0, 2.0])
# %% check
with tf.GradientTape() as tape:
    out = tf.Variable(tf.zeros((2,)))
    for i in range(2):
        out = out[i].assign(w[i] ** 2)  # cause: state-write
    loss = tf.reduce_sum(out)
result = tape.gradient(loss, w)
