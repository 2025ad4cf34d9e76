"""Transfer learning runs the frozen base before the tape and trains the head alone."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
base = keras.Sequential([keras.Input((6,)), layers.Dense(4, activation="relu"), layers.BatchNormalization()])
base.trainable = False
head = keras.Sequential([keras.Input((4,)), layers.Dense(2)])
x, y = tf.random.normal((8, 6)), tf.constant([0, 1] * 4)

# %% check
features = base.predict(x, verbose=0)
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, head(features)))
result = tape.gradient(loss, base.trainable_variables + head.trainable_variables)
