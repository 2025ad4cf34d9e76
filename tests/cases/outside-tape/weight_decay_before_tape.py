"""Each step computes its weight decay just before the tape opens."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((4,)), layers.Dense(5, activation="tanh"), layers.Dense(1)])
optimizer = keras.optimizers.SGD(0.05)
x, y = tf.random.normal((8, 4)), tf.random.normal((8, 1))

# %% check
for step in range(3):
    decay = tf.add_n([tf.nn.l2_loss(layer.kernel) for layer in model.layers])  # cause: outside-tape
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(x) - y)) + 0.1 * decay
    result = tape.gradient(loss, model.trainable_variables)
    optimizer.apply_gradients(zip(result, model.trainable_variables))
