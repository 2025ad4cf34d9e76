# raises: ValueError
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
image = np.random.rand(1, 3)
# %% check
with tf.GradientTape() as t:
    t.watch(image)  # cause: bad-argument
    s = net(image)
result = t.gradient(s, image)
