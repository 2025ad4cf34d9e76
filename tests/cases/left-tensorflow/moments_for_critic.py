# A critic sees only the moments of what the generator made.
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
G = keras.Sequential([keras.Input((1,)), layers.Dense(5, "tanh"), layers.Dense(1)])
D = keras.Sequential([keras.Input((2,)), layers.Dense(5, "tanh"), layers.Dense(1, "sigmoid")])
bce = keras.losses.BinaryCrossentropy()

def moments(d):
    centre = np.mean(d)
    return np.array([centre, np.sqrt(np.mean((d - centre) ** 2))])

# %% check
for epoch in range(3):
    with tf.GradientTape() as tape:
        fake = G(tf.random.uniform((50, 1)))
        verdict = D(moments(fake.numpy().T).reshape((1, 2)))  # cause: left-tensorflow
        g_error = bce(np.ones((1, 1)), verdict)
    result = tape.gradient(g_error, G.trainable_variables)
