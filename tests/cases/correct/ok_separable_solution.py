# A product of two one-dimensional factors is fitted to a table, and a rank-one mask weights it.
# %%
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
f = keras.Sequential([keras.Input((1,)), layers.Dense(1)])
opt = keras.optimizers.SGD(0.1)
grid = tf.linspace(0.0, 1.0, 6)
col = tf.reshape(grid, (6, 1))
table = np.outer(grid, grid).astype("float32")

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        field = f(col) * tf.sin(grid)
        loss = tf.reduce_mean((field - table) ** 2)
    opt.apply_gradients(zip(tape.gradient(loss, f.trainable_variables), f.trainable_variables))
result = f.get_weights()
