"""NumPy picks which rows enter the loss."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((4,)), layers.Dense(3)])
x = tf.random.normal((8, 4))

# %% check
with tf.GradientTape() as tape:
    codes = model(x)
    similarity = codes.numpy() @ codes.numpy().T
    np.fill_diagonal(similarity, -np.inf)
    hardest = similarity.argmax(axis=1)
    loss = tf.reduce_mean(tf.nn.softplus(tf.reduce_sum(codes * tf.gather(codes, hardest), 1)))
result = tape.gradient(loss, model.trainable_variables)
