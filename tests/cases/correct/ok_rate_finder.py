# Each rate is tried for one step from the same weights, with an optimizer of its own.
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(6, "tanh"), keras.layers.Dense(1)])
start = model.get_weights()
# %% check
result = []
for rate in np.logspace(-4, 2, 7):
    model.set_weights(start)
    optimizer = keras.optimizers.Adam(float(rate))
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(x) - y) ** 2)
    optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
    result.append(tf.reduce_mean((model(x) - y) ** 2))
