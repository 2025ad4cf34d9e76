# A penalty's weight is raised ten thousand times over the run.
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
w, optimizer = tf.Variable(tf.ones((4, 1))), keras.optimizers.Adam(0.01)
# %% check
for weight in np.logspace(0, 5, 20):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((x @ w - y) ** 2) + float(weight) * tf.reduce_sum(w**2)
    optimizer.apply([tape.gradient(loss, w)], [w])
result = [w]
