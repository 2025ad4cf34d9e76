# Looked-up biases are columns, and the dot products flat.
# compiles: yes
# %%
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
U, V, bias = layers.Embedding(9, 3), layers.Embedding(9, 3), layers.Embedding(9, 1)
opt = keras.optimizers.SGD(0.1)
u, v = np.random.randint(0, 9, (2, 10))
r = np.random.rand(10).astype("float32")

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        guess = tf.reduce_sum(U(u) * V(v), axis=1) + bias(u)  # cause: loss-broadcast
        loss = tf.reduce_mean((guess - r) ** 2)
    ws = U.weights + V.weights + bias.weights
    opt.apply_gradients(zip(tape.gradient(loss, ws), ws))
result = ws
