"""The per-sample Hessian of a small embedding network, from two batch Jacobians."""
# runs: everywhere
# %%
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)

embed = keras.Sequential([keras.Input((3,)), keras.layers.Dense(6, activation="tanh"), keras.layers.Dense(2)])
points = tf.random.normal((4, 3))

# %% check
with tf.GradientTape(persistent=True) as tape:
    tape.watch(points)
    coords = embed(points)
first = tape.batch_jacobian(coords, points)  # cause: outside-tape
second = tape.batch_jacobian(first, points)
print("largest first derivative", np.abs(first.numpy()).max())
result = second
