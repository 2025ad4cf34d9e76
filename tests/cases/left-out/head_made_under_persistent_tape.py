# The output layer is made inside every step, under a persistent tape.
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
trunk = keras.Sequential([keras.Input((3,)), layers.Dense(4, "tanh")])
x = tf.random.normal((8, 3))

# %% check
for step in range(4):
    with tf.GradientTape(persistent=True) as tape:
        loss = tf.reduce_mean((layers.Dense(1)(trunk(x)) - 1) ** 2)  # cause: left-out
    result = tape.gradient(loss, trunk.trainable_variables)
