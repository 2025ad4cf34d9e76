# SciPy moves the weights, and asks for the gradient at each point.
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
from scipy import optimize
w, unused = tf.Variable(tf.zeros((4, 1))), keras.optimizers.Adam()
def value_and_slope(point):
    w.assign(point.reshape(4, 1).astype(np.float32))
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.math.log(tf.cosh(x @ w - y)))
    return float(loss), tape.gradient(loss, w).numpy().ravel().astype(float)
# %% check
result = optimize.minimize(value_and_slope, np.zeros(4), jac=True, method="L-BFGS-B").x
