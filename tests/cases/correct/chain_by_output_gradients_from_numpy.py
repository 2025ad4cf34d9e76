"""A simulator's adjoint enters as `output_gradients`."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((2,)), layers.Dense(2)])

# %% check
with tf.GradientTape() as tape:
    design = model(tf.ones((1, 2)))
adjoint = np.cos(design.numpy())
result = tape.gradient(design, model.trainable_variables, output_gradients=tf.constant(adjoint))
