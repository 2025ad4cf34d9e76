# A static method hands a tensor to SciPy, on every step.
# %%
import keras
import numpy as np
import tensorflow as tf

from scipy import ndimage as filters

class Losses:
    @staticmethod
    def smooth(image, sigma):
        return filters.gaussian_filter(image, sigma)  # cause: left-tensorflow

canvas = tf.Variable(tf.reshape(tf.range(16.0), [4, 4]))

# %% check
for step in range(5):
    with tf.GradientTape() as tape:
        bright = canvas * 2.0
        blurred = Losses.smooth(bright, 1.0)
        loss = tf.reduce_mean(tf.square(blurred))
    result = tape.gradient(loss, canvas)
