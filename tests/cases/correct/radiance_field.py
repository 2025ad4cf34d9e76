# Colours are rendered along rays, with a cumulative product. Correct code.
# runs: in CI
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
field = keras.Sequential([keras.Input((None, 3)), layers.Dense(16, "relu"), layers.Dense(4)])
opt = keras.optimizers.Adam(0.01)
rays, depths, seen = tf.random.normal((16, 6, 3)), tf.linspace(2.0, 6.0, 6), tf.random.uniform((16, 3))

# %% check
for _ in range(8):
    with tf.GradientTape() as tape:
        out = field(rays)
        delta = tf.concat([depths[1:] - depths[:-1], [1e10]], 0)
        alpha = 1 - tf.exp(-tf.nn.relu(out[..., 3]) * delta)
        weights = alpha * tf.math.cumprod(1 - alpha + 1e-10, -1, exclusive=True)
        loss = keras.losses.MeanSquaredError()(seen, tf.reduce_sum(weights[..., None] * tf.sigmoid(out[..., :3]), -2))
    opt.apply_gradients(zip(tape.gradient(loss, field.trainable_variables), field.trainable_variables))
result = field.get_weights()
