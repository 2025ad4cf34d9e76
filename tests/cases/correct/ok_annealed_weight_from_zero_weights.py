# The weight of the whole loss rises from next to nothing, as in KL annealing.
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
w, optimizer = tf.Variable(tf.zeros((4, 1))), keras.optimizers.Adam(0.01)
# %% check
for beta in np.linspace(1e-4, 1, 40) ** 2:
    with tf.GradientTape() as tape:
        loss = float(beta) * tf.reduce_mean((x @ w - y) ** 2)
    optimizer.apply([tape.gradient(loss, w)], [w])
result = [w]
