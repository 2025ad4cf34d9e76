"""A fast-gradient-sign perturbation that increases an autoencoder's reconstruction error."""
# runs: everywhere
# raises: ValueError
# %%
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)

autoencoder = keras.Sequential([keras.Input((6,)), keras.layers.Dense(3, activation="tanh"), keras.layers.Dense(6)])
windows = tf.constant(np.random.rand(5, 6), tf.float32)

def squared_error(a, b):
    return tf.constant(np.mean(np.square(a - b)))  # cause: left-tensorflow

# %% check
rebuilt = autoencoder(windows)  # cause: outside-tape
with tf.GradientTape() as tape:
    tape.watch(windows)
    loss = squared_error(windows, rebuilt)
grad = tape.gradient(loss, windows)
perturbed = windows + 0.05 * tf.sign(grad)
print("largest change", np.abs(perturbed - windows).max())
result = grad
