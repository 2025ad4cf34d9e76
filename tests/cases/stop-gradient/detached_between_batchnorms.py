# A network with two BatchNorm layers is detached in the middle. One line is at fault.
# compiles: yes
# %%
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
L = keras.layers
front = keras.Sequential([keras.Input((3,)), L.Dense(4), L.BatchNormalization()])
back = keras.Sequential([keras.Input((4,)), L.Dense(4), L.BatchNormalization(), L.Dense(1)])
rows = tf.random.normal((8, 3))

# %% check
with tf.GradientTape() as tape:
    code = tf.stop_gradient(front(rows, training=True))  # cause: stop-gradient
    loss = tf.reduce_mean((back(code, training=True) - rows[:, :1]) ** 2)
result = tape.gradient(loss, front.trainable_variables + back.trainable_variables)
