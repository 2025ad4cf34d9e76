import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([1.0, 2.0]); mode = "l2"
# %% check
with tf.GradientTape() as tape:
    gap = w - 0.5
if mode == "l2":
    loss = tf.reduce_sum(gap ** 2)  # cause: outside-tape
else:
    loss = tf.reduce_sum(tf.abs(gap))
result = tape.gradient(loss, w)
