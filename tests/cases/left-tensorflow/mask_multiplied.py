# edits: none
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([-1.0, 0.3, 2.0])
# %% check
with tf.GradientTape() as tape:
    e = (w * 2).numpy()  # cause: left-tensorflow
    loss = tf.reduce_sum(e * (e > 0))
result = tape.gradient(loss, w)
