"""Split learning hands a NumPy gradient from the server's tape to the client's."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
client = keras.Sequential([keras.Input((4,)), layers.Dense(3, activation="tanh")])
server = keras.Sequential([keras.Input((3,)), layers.Dense(1)])
x, y = tf.random.normal((8, 4)), tf.random.normal((8, 1))

# %% check
with tf.GradientTape() as client_tape:
    smashed = client(x)
received = tf.constant(smashed.numpy())
with tf.GradientTape() as server_tape:
    server_tape.watch(received)
    loss = tf.reduce_mean(tf.square(server(received) - y))
upstream, server_grads = server_tape.gradient(loss, [received, server.trainable_variables])
result = client_tape.gradient(smashed, client.trainable_variables, output_gradients=tf.constant(upstream.numpy()))
