import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(1.0)
# %% check
try:
    y = w * 2  # cause: outside-tape
finally:
    pass
with tf.GradientTape() as tape:
    loss = y * y
result = tape.gradient(loss, w)
