"""Only the head should be watched, and its Keras variables are handed to tape.watch."""
# raises: ValueError

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
body, head = layers.Dense(4, activation="tanh"), layers.Dense(1)
x = tf.random.normal((5, 3))
head(body(x))

# %% check
with tf.GradientTape(watch_accessed_variables=False) as tape:
    tape.watch(head.trainable_variables)  # cause: bad-argument
    loss = tf.reduce_mean(tf.square(head(body(x))))
result = tape.gradient(loss, head.trainable_variables)
