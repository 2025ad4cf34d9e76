# A PDE's derivative is asked for a column that was sliced from the input.
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
pinn = keras.Sequential([keras.Input((2,)), layers.Dense(8, "tanh"), layers.Dense(1)])
X = tf.random.uniform((9, 2))

@tf.function
def residual(X):
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(X)
        x, t = X[:, 0:1], X[:, 1:2]
        u = pinn(X)
    return tape.gradient(u, t)  # cause: wrong-source

# %% check
result = residual(X)
