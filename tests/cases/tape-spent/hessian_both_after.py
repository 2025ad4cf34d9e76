# raises: RuntimeError
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.Variable([1.0, 2.0])
# %% check
with tf.GradientTape() as tape:
    y = tf.reduce_sum(x ** 3)
g = tape.gradient(y, x)
result = tape.jacobian(g, x)  # cause: tape-spent
