# A Keras network of ReLUs is trained on a wave equation, in a compiled step.
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((1,)), layers.Dense(8, "relu", bias_initializer="random_normal"), layers.Dense(8, "relu"), layers.Dense(1)])
opt, x = keras.optimizers.Adam(), tf.linspace(-1.0, 1.0, 10)[:, None]

@tf.function
def step():
    with tf.GradientTape() as tape:
        with tf.GradientTape(persistent=True) as t:
            t.watch(x)
            u = net(x)  # cause: zero-gradient
            u_x = t.gradient(u, x)
        u_xx = t.gradient(u_x, x)
        loss = tf.reduce_mean((u_xx + u) ** 2) + tf.reduce_mean((u[0] - 1) ** 2)
    opt.apply_gradients(zip(tape.gradient(loss, net.trainable_variables), net.trainable_variables))

# %% check
for _ in range(4):
    step()
result = net.get_weights()
