# The rate is raised on every step until the loss blows up, to find the largest that works.
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
w, optimizer = tf.Variable(tf.ones((4, 1))), keras.optimizers.SGD(1e-4)
# %% check
result = []
for rate in np.logspace(-4, 2, 30):
    optimizer.learning_rate = rate
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((x @ w - y) ** 2)
    optimizer.apply([tape.gradient(loss, w)], [w])
    result.append(loss)
