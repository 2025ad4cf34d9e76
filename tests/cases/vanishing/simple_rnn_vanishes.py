"""A stock SimpleRNN with a small recurrent kernel, over a long sequence."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
rnn = layers.SimpleRNN(4, recurrent_initializer=keras.initializers.Orthogonal(0.3))
model = keras.Sequential([keras.Input((40, 2)), rnn, layers.Dense(1)])
x = tf.random.normal((4, 40, 2))

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean((model(x) - 1) ** 2)
result = tape.gradient(loss, model.trainable_variables)  # cause: vanishing
