import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(1.0); x = tf.constant(3.0)
# %% check
tape = tf.GradientTape()
with tape:
    y = w * x
with tape:
    z = y * y
result = tape.gradient(z, x)  # cause: not-watched
