import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
a, b = keras.Input((2,)), keras.Input((1,)); critic = keras.Model([a, b], keras.layers.Dense(1)(keras.layers.Concatenate()([a, b])))
actor = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)]); s = np.ones((3, 2), "float32")
# %% check
with tf.GradientTape() as tape:
    act = actor.predict(s, verbose=0)  # cause: left-tensorflow
    loss = -tf.reduce_mean(critic([s, act]))
result = tape.gradient(loss, actor.trainable_variables)
