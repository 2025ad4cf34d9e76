"""Moving statistics are updated and then used, as in batch renormalisation."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(tf.random.normal((3, 2)))
mean, variance = tf.Variable(tf.zeros(2), trainable=False), tf.Variable(tf.ones(2), trainable=False)

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        hidden = tf.random.normal((8, 3)) @ w
        batch_mean, batch_variance = tf.nn.moments(hidden, 0)
        mean.assign(0.9 * mean + 0.1 * batch_mean)
        variance.assign_sub(0.1 * (variance - batch_variance))
        loss = tf.reduce_mean(tf.nn.softplus((hidden - mean) / tf.sqrt(variance + 1e-5)))
    w.assign_sub(0.1 * tape.gradient(loss, w))
result = w.numpy()
