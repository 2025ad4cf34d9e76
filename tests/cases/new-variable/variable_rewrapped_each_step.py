import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([1.0, 2.0])
# %% check
with tf.GradientTape() as tape:
    h = w * 2
    h = tf.Variable(h, dtype=tf.float32)  # cause: new-variable
    h = tf.nn.tanh(h)
    loss = tf.reduce_sum(h)
result = tape.gradient(loss, w)
