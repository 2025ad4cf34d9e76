"""A hypernetwork writes the kernel that it predicts into a Dense layer."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
hyper = keras.Sequential([keras.Input((2,)), layers.Dense(6)])
worker = layers.Dense(2, use_bias=False)
worker.build((None, 3))
task, x, y = tf.random.normal((1, 2)), tf.random.normal((8, 3)), tf.random.normal((8, 2))

# %% check
with tf.GradientTape() as tape:
    predicted = tf.reshape(hyper(task), (3, 2))
    worker.kernel.assign(predicted)  # cause: state-write
    loss = tf.reduce_mean(tf.square(worker(x) - y))
result = tape.gradient(loss, hyper.trainable_variables)
