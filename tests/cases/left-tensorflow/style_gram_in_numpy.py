"""Style transfer whose Gram matrices are built with np.einsum."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
extractor = keras.Sequential([keras.Input((8, 8, 3)), layers.Conv2D(4, 3, activation="tanh")])
painting = tf.random.uniform((1, 8, 8, 3))
canvas = tf.Variable(tf.random.uniform((1, 8, 8, 3)), name="canvas")

# %%
def gram(maps):
    products = np.einsum("bijc,bijd->bcd", maps, maps)  # cause: left-tensorflow
    return products / 36.0


wanted = gram(extractor(painting))

# %% check
with tf.GradientTape() as tape:
    style_loss = tf.reduce_mean(tf.square(gram(extractor(canvas)) - wanted))
result = tape.gradient(style_loss, canvas)
