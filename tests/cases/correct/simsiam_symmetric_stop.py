"""Each view predicts the other's stopped projection."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
encoder = keras.Sequential([keras.Input((4,)), layers.Dense(6), layers.BatchNormalization(), layers.ReLU(), layers.Dense(4)])
predictor = keras.Sequential([keras.Input((4,)), layers.Dense(4)])
x = tf.random.normal((8, 4))
def distance(p, z):
    return -tf.reduce_mean(tf.reduce_sum(tf.math.l2_normalize(p, 1) * tf.math.l2_normalize(tf.stop_gradient(z), 1), 1))

# %% check
with tf.GradientTape() as tape:
    z1, z2 = encoder(x, training=True), encoder(x + 0.1 * tf.random.normal((8, 4)), training=True)
    loss = distance(predictor(z1), z2) / 2 + distance(predictor(z2), z1) / 2
result = tape.gradient(loss, encoder.trainable_variables + predictor.trainable_variables)
