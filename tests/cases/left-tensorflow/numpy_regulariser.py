"""A spectral penalty is computed in NumPy, so it changes the loss but not the gradient."""
# runs: everywhere
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((4,)), layers.Dense(5, activation="tanh"), layers.Dense(1)])
x, y = tf.random.normal((8, 4)), tf.random.normal((8, 1))

# %%
def largest_singular_value(kernel):
    matrix = kernel.numpy()  # cause: left-tensorflow
    return np.linalg.svd(matrix, compute_uv=False)[0]

# %% check
with tf.GradientTape() as tape:
    error = tf.reduce_mean(tf.square(model(x) - y))
    loss = error + 0.5 * largest_singular_value(model.layers[0].kernel)
print("loss", float(loss))
result = tape.gradient(loss, model.trainable_variables)
