# raises: TypeError
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.constant(2.0)
# %% check
with tf.GradientTape() as t2:
    with tf.GradientTape() as t1:
        y = x ** 3
    dy = t1.gradient(y, x)  # cause: not-watched
result = t2.gradient(dy, x)  # allow: bad-argument
