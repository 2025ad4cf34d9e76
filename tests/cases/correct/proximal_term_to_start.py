"""A proximal term holds the weights near a NumPy copy of their start."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((3,)), layers.Dense(2)])
x, optimizer = tf.random.normal((8, 3)), keras.optimizers.SGD(0.1)

# %% check
start = model.get_weights()
for _ in range(3):
    with tf.GradientTape() as tape:
        proximal = sum(tf.reduce_sum(tf.square(now - then)) for now, then in zip(model.trainable_variables, start))
        loss = tf.reduce_mean(tf.square(model(x) - 1)) + 0.1 * proximal
    optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
result = model.get_weights()
