"""A stateful LSTM carries its state from batch to batch."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input(batch_shape=(2, 3, 2)), layers.LSTM(4, stateful=True), layers.Dense(1)])
x, optimizer = tf.random.normal((3, 2, 3, 2)), keras.optimizers.Adam()

# %% check
for batch in x:
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(batch) - 1))
    optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
result = model.get_weights()
