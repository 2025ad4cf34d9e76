"""The sources belong to a clone."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((2,)), layers.Dense(3), layers.Dense(1)])
clone = keras.models.clone_model(model)

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(model(tf.ones((2, 2))))
result = tape.gradient(loss, clone.trainable_variables)  # cause: wrong-source
