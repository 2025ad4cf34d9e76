import math
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(1.5)
# %% check
with tf.GradientTape() as tape:
    margin = max(0, 3 - float(w * w))  # cause: left-tensorflow
    loss = tf.constant(math.sqrt(margin + 1))
print("margin %.2f" % margin)
result = tape.gradient(loss, w)
