"""An image's smoothness term comes from SciPy."""

import numpy as np
import tensorflow as tf

tf.random.set_seed(0)
from scipy import ndimage

image, wanted = tf.Variable(tf.random.uniform((6, 6))), tf.random.uniform((6, 6))

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(image - wanted))
    loss += 0.1 * np.abs(ndimage.laplace(image.numpy())).mean()  # cause: left-tensorflow
result = tape.gradient(loss, image)
