# A clip is always past its limit, and the last batch happens to be fitted.
# compiles: yes
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
w = tf.Variable([4.0])

# %% check
for y in [0.0] * 8 + [1.0] * 2:
    with tf.GradientTape() as tape:
        p = tf.clip_by_value(w, 0.0, 1.0)  # cause: zero-gradient
        loss = tf.reduce_sum((p - y) ** 2)
    result = tape.gradient(loss, w)
