"""A SciPy interpolator is called on a prediction."""

from scipy.interpolate import interp1d
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
table = interp1d(np.linspace(-9, 9, 10), np.linspace(0, 1, 10))
model = keras.Sequential([keras.Input((2,)), layers.Dense(1)])

# %% check
with tf.GradientTape() as tape:
    guess = model(tf.ones((3, 2)))
    measured = table(guess)  # cause: left-tensorflow
    loss = keras.losses.MeanSquaredError()(tf.zeros((3, 1)), measured)
result = tape.gradient(loss, model.trainable_variables)
