"""A smoothness term uses `np.gradient`, squared back in TensorFlow."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((1,)), layers.Dense(4, "tanh"), layers.Dense(1)])
t = tf.linspace(0.0, 1.0, 9)[:, None]

# %% check
with tf.GradientTape() as tape:
    u = model(t)
    slope = np.gradient(u[:, 0], 0.125)  # cause: left-tensorflow
    loss = tf.square(u[1, 0] - 1) + tf.reduce_mean(tf.square(tf.cast(slope, tf.float32) - 2))
result = tape.gradient(loss, model.trainable_variables)
