"""One batch of the data holds a NaN."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
dense, data = layers.Dense(1), np.random.normal(size=(5, 4, 3)).astype("float32")
data[3, 1, 2] = np.nan
optimizer = keras.optimizers.SGD(0.01)

# %% check
for batch in data:
    with tf.GradientTape() as tape:
        guess = dense(batch)  # cause: non-finite
        loss = tf.reduce_mean(tf.square(guess))
    optimizer.apply(tape.gradient(loss, dense.trainable_variables), dense.trainable_variables)
result = dense.get_weights()
