"""A loss scale starts far too high, so the optimizer skips the first steps and lowers it."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((4,)), layers.Dense(6, activation="tanh", dtype="mixed_float16"), layers.Dense(1, dtype="mixed_float16")])
optimizer = keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.01), initial_scale=2.0**19)
x, y = tf.random.normal((8, 4)), tf.random.normal((8, 1))

# %% check
for step in range(9):
    with tf.GradientTape() as tape:
        loss = optimizer.scale_loss(tf.reduce_mean(tf.square(tf.cast(model(x), tf.float32) - y)))
    result = tape.gradient(loss, model.trainable_variables)
    optimizer.apply_gradients(zip(result, model.trainable_variables))
