"""A penalty on a layer's kernel was computed in the set-up cell."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((3,)), layers.Dense(4, name="hidden"), layers.Dense(1)])
penalty = tf.reduce_sum(tf.abs(model.get_layer("hidden").kernel))  # cause: outside-tape
x = tf.random.normal((8, 3))

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(model(x))) + 0.01 * penalty
result = tape.gradient(loss, model.trainable_variables)
