"""An LSTM is scored at each of sixty steps, so no step's gradient fades."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
rnn, readout = layers.LSTM(4, return_sequences=True), layers.Dense(1)
series = tf.random.normal((2, 61, 1))

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(readout(rnn(series[:, :-1])) - series[:, 1:]))
result = tape.gradient(loss, rnn.trainable_variables + readout.trainable_variables)
