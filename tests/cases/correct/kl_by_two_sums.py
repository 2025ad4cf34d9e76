"""A divergence is written as the entropy of a fixed target minus a cross term."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((4,)), layers.Dense(3, "softmax")])
x = tf.random.normal((8, 4))

# %% check
clean = model(x)
with tf.GradientTape() as tape:
    noisy = model(x + 0.3 * tf.random.normal((8, 4)))
    loss = tf.reduce_sum(clean * tf.math.log(clean)) - tf.reduce_sum(clean * tf.math.log(noisy))
result = tape.gradient(loss, model.trainable_variables)
