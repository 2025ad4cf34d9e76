# edits: none
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([-1.0, 2.0])
# %% check
with tf.GradientTape() as tape:
    a = (w * 2).numpy()  # cause: left-tensorflow
    a[a < 0] = 0
    loss = tf.reduce_sum(tf.constant(a))
result = tape.gradient(loss, w)
