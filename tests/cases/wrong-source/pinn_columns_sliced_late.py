"""A heat-equation network takes its derivatives with respect to columns cut from the input afterwards."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((2,)), layers.Dense(8, activation="tanh"), layers.Dense(1)])
points = tf.random.uniform((10, 2))

# %% check
with tf.GradientTape(persistent=True) as tape:
    tape.watch(points)
    u = net(points)
    t, x = points[:, 0], points[:, 1]
u_t = tape.gradient(u, t)  # cause: wrong-source
u_x = tape.gradient(u, x)  # cause: wrong-source
result = [u_t, u_x]
