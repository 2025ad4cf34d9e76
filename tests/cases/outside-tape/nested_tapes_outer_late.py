import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.Variable(2.0)
# %% check
with tf.GradientTape() as t1:
    y = x ** 3  # cause: outside-tape
dy = t1.gradient(y, x)  # allow: outside-tape
with tf.GradientTape() as t2:
    loss = dy ** 2
result = t2.gradient(loss, x)
