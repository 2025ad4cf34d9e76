"""The penalty is computed from `get_weights`."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((3,)), layers.Dense(2)])

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(model(tf.ones((2, 3))) ** 2)
    for array in model.get_weights():  # cause: left-tensorflow
        loss += 0.01 * tf.nn.l2_loss(array)
result = tape.gradient(loss, model.trainable_variables)
