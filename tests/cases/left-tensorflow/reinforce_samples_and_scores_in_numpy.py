import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
pi = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2, activation="softmax")])
# %% check
with tf.GradientTape() as tape:
    p = pi(np.ones((1, 3), "float32")).numpy()[0]  # cause: left-tensorflow
    action = np.random.choice(2, p=p)
    loss = tf.convert_to_tensor(-np.log(p[action]) * 2.0)
result = tape.gradient(loss, pi.trainable_variables)
