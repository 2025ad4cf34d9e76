# SciPy fits a network to a PDE, through a flat vector of its weights. Correct code.
# runs: in CI
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
import scipy.optimize

net = keras.Sequential([keras.Input((2,)), layers.Dense(6, "tanh"), layers.Dense(1)])
xt, edge = tf.random.uniform((16, 2), -1, 1), tf.random.uniform((8, 1), -1, 1)

@tf.function
def loss_and_slopes():
    with tf.GradientTape() as outer:
        x, t = xt[:, :1], xt[:, 1:]
        with tf.GradientTape(persistent=True) as tape:
            tape.watch([x, t])
            u = net(tf.concat([x, t], 1))
            u_x = tape.gradient(u, x)
        f = tape.gradient(u, t) + u * u_x - 0.01 * tape.gradient(u_x, x)
        loss = tf.reduce_mean(f**2) + tf.reduce_mean((net(tf.pad(edge, [[0, 0], [0, 1]])) + tf.sin(np.pi * edge)) ** 2)
    return loss, outer.gradient(loss, net.trainable_variables)

def evaluate(flat):
    sizes = np.cumsum([w.size for w in net.get_weights()])[:-1]
    net.set_weights([p.reshape(w.shape) for p, w in zip(np.split(flat, sizes), net.get_weights())])
    loss, slopes = loss_and_slopes()
    return float(loss), np.concatenate([g.numpy().ravel() for g in slopes]).astype("float64")

# %% check
start = np.concatenate([w.ravel() for w in net.get_weights()])
result = scipy.optimize.minimize(evaluate, start, jac=True, method="L-BFGS-B", options={"maxiter": 10}).x
