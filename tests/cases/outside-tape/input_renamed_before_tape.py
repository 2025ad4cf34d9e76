import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(2.0); x = tf.constant([1.0, 2.0])
# %% check
x = x * w  # cause: outside-tape
print(x.numpy())
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(x ** 2)
result = tape.gradient(loss, w)
