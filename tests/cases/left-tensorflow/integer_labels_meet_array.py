import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
x, y = tf.random.normal((4, 3)), np.array([1, 0, 1, 1]) > 0
# %% check
with tf.GradientTape() as tape:
    p = net(x).numpy()[:, 0]  # cause: left-tensorflow
    loss = tf.constant(np.mean((p - y) ** 2))
result = tape.gradient(loss, net.trainable_variables)
