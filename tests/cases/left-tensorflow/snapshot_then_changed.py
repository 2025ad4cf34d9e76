import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
c = tf.Variable([0.2, 1.0])
# %% check
with tf.GradientTape() as t:
    old = c.numpy()  # cause: left-tensorflow
    loss = tf.reduce_sum(np.square(old))
result = t.gradient(loss, c)
c.assign([5.0, 5.0])
print(old)
result = [result, old]
