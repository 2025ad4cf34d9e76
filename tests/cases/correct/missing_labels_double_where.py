"""Labels with NaN for missing are replaced before any arithmetic, and a root is guarded twice."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((3,)), layers.Dense(2)])
x = tf.random.normal((3, 3))
y = tf.constant([[1.0, np.nan], [np.nan, 0.5], [0.2, -1.0]])

# %% check
with tf.GradientTape() as tape:
    known = ~tf.math.is_nan(y)
    squared = tf.square(model(x) - tf.where(known, y, 0.0)) * tf.cast(known, tf.float32)
    safe = tf.where(squared > 0.0, squared, 1.0)
    loss = tf.reduce_sum(tf.where(squared > 0.0, tf.sqrt(safe), 0.0))
    print("relative error", tf.reduce_mean(tf.abs(model(x) - y) / y).numpy())
result = tape.gradient(loss, model.trainable_variables)
