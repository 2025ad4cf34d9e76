import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
c = tf.Variable([0.2, 1.0])
# %% check
with tf.GradientTape() as t:
    row = (c * 2).numpy().tolist() + [1.0]  # cause: left-tensorflow
    loss = tf.reduce_sum(tf.constant(row) ** 2)
result = t.gradient(loss, c)
