# A second derivative is asked of a first one that was taken after the outer block.
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
u_net = keras.Sequential([keras.Input((2,)), layers.Dense(8, "tanh"), layers.Dense(1)])
pts = tf.random.uniform((7, 2))

def laplace(points):
    with tf.GradientTape() as t2:
        t2.watch(points)
        with tf.GradientTape() as t1:
            t1.watch(points)
            u = u_net(points)
    du = t1.gradient(u, points)  # cause: outside-tape
    return t2.gradient(du, points)

# %% check
result = laplace(pts)
