"""A boundary condition's residual is wrapped in a variable before it joins the loss."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((1,)), layers.Dense(6, activation="tanh"), layers.Dense(1)])
inside, edge = tf.random.uniform((8, 1)), tf.ones((1, 1))

# %% check
with tf.GradientTape() as tape:
    interior = tf.reduce_mean(tf.square(net(inside) - tf.sin(inside)))
    boundary = tf.Variable(tf.square(net(edge)[0, 0] - 2.0))  # cause: new-variable
    loss = interior + 10.0 * boundary
result = tape.gradient(loss, net.trainable_variables)
