import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([1.0, 2.0]); xs = tf.random.normal((3, 2))
# %% check
with tf.GradientTape() as tape:
    each = []
    for row in xs:
        each.append(tf.reduce_sum((w - row) ** 2).numpy())  # cause: left-tensorflow
    loss = tf.Variable(np.mean(each))  # allow: new-variable
result = tape.gradient(loss, w)
