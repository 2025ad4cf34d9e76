# An affine coupling flow, whose last layers start at zero, learns a density. Correct code.
# runs: in CI
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
def net():
    return keras.Sequential([keras.Input((2,)), layers.Dense(8, "relu", kernel_regularizer="l2"), layers.Dense(4, kernel_initializer="zeros")])

nets, masks = [net(), net()], np.array([[0, 1], [1, 0]], "float32")
params, opt = [w for n in nets for w in n.trainable_variables], keras.optimizers.Adam(0.01)

# %% check
for batch in np.random.randn(8, 32, 2).astype("float32") * [2, 0.5]:
    with tf.GradientTape() as tape:
        z, logdet = tf.cast(batch, tf.float32), 0
        for n, m in zip(nets, masks):
            s, t = tf.split(n(z * m), 2, 1)
            s = tf.tanh(s) * (1 - m)
            z, logdet = z * tf.exp(s) + t * (1 - m), logdet + tf.reduce_sum(s, 1)
        loss = tf.reduce_mean(0.5 * tf.reduce_sum(z**2, 1) - logdet) + sum(l for n in nets for l in n.losses)
    opt.apply_gradients(zip(tape.gradient(loss, params), params))
result = params
