"""A generator function yields NumPy copies of the activations."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
dense, x = layers.Dense(2), tf.random.normal((3, 4, 2))

def activations():
    for batch in x:
        yield dense(batch).numpy()  # cause: left-tensorflow

# %% check
with tf.GradientTape() as tape:
    loss = tf.add_n([tf.reduce_mean(each) for each in activations()])
result = tape.gradient(loss, dense.trainable_variables)
