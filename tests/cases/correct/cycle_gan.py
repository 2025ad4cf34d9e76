# Four networks learn from one persistent tape. Correct code.
# runs: in CI
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
def mlp(out):
    return keras.Sequential([keras.Input((3,)), layers.Dense(6, "leaky_relu"), layers.Dense(out)])

G, F, DX, DY = mlp(3), mlp(3), mlp(1), mlp(1)
opts = [keras.optimizers.Adam(2e-3) for _ in range(4)]
mse, mae = keras.losses.MeanSquaredError(), keras.losses.MeanAbsoluteError()

# %% check
for _ in range(6):
    x, y = tf.random.normal((4, 3)), tf.random.normal((4, 3), 2.0)
    with tf.GradientTape(persistent=True) as tape:
        fy, fx = G(x), F(y)
        cycle = mae(x, F(fy)) + mae(y, G(fx))
        losses = [
            mse(tf.ones((4, 1)), DY(fy)) + 10 * cycle + 5 * mae(y, G(y)),
            mse(tf.ones((4, 1)), DX(fx)) + 10 * cycle + 5 * mae(x, F(x)),
            0.5 * (mse(tf.ones((4, 1)), DX(x)) + mse(tf.zeros((4, 1)), DX(fx))),
            0.5 * (mse(tf.ones((4, 1)), DY(y)) + mse(tf.zeros((4, 1)), DY(fy))),
        ]
    for net, opt, loss in zip((G, F, DX, DY), opts, losses):
        opt.apply_gradients(zip(tape.gradient(loss, net.trainable_variables), net.trainable_variables))
result = G.get_weights() + DX.get_weights()
