# The gradient is asked for every variable of a model with BatchNorm.
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
resnet = keras.Sequential([keras.Input((6, 6, 1)), layers.Conv2D(3, 3, use_bias=False), layers.BatchNormalization(), layers.ReLU(), layers.Flatten(), layers.Dense(2)])
pics, goal = tf.random.normal((4, 6, 6, 1)), tf.random.normal((4, 2))

# %% check
with tf.GradientTape() as tape:
    out = resnet(pics, training=True)
    l2 = tf.reduce_mean((out - goal) ** 2)
result = tape.gradient(l2, resnet.variables)  # cause: not-watched|unused-source
