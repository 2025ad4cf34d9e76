# A recurrent state is carried from one chunk's tape to the next. Correct code.
# runs: in CI
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
cell, head, opt = layers.GRUCell(5), layers.Dense(1), keras.optimizers.Adam(0.01, clipnorm=1.0)
wave = tf.sin(tf.range(41.0)[None, :, None] * tf.constant([0.2, 0.3])[:, None, None])

# %% check
state = [tf.zeros((2, 5))]
for start in range(0, 40, 5):
    with tf.GradientTape() as tape:
        loss = 0.0
        for t in range(start, start + 5):
            out, state = cell(wave[:, t], state)
            loss += tf.reduce_mean((head(out) - wave[:, t + 1]) ** 2)
    params = cell.trainable_variables + head.trainable_variables
    opt.apply_gradients(zip(tape.gradient(loss, params), params))
result = params
