# Missing labels are masked after the error is computed.
# says: `labels`
# compiles: yes
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
w = tf.Variable([1.0, 2.0, 3.0])
labels = tf.constant([1.5, np.nan, 2.0])

# %% check
with tf.GradientTape() as tape:
    squared = tf.square(w - labels)  # cause: non-finite
    loss = tf.reduce_sum(tf.where(tf.math.is_nan(labels), 0.0, squared))
result = tape.gradient(loss, w)
