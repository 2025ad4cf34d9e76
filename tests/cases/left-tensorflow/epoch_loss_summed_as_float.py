"""Batch losses are summed as Python floats and turned back into a tensor for one update."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((3,)), layers.Dense(4, activation="tanh"), layers.Dense(1)])
batches = [(tf.random.normal((4, 3)), tf.random.normal((4, 1))) for _ in range(3)]

# %% check
with tf.GradientTape() as tape:
    total = 0.0
    for x, y in batches:
        batch_loss = tf.reduce_mean(tf.square(model(x) - y))
        total += float(batch_loss)  # cause: left-tensorflow
    mean_loss = tf.convert_to_tensor(total / len(batches))
result = tape.gradient(mean_loss, model.trainable_variables)
