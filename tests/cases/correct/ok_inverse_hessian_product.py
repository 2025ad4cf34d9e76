# A fixed-point iteration subtracts products with the Hessian from a vector of its own.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
w, v = tf.Variable(tf.ones((4, 1))), tf.Variable(tf.ones((4, 1)))
# %% check
for _ in range(10):
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            loss = tf.reduce_mean((x @ w - y) ** 2)
        along = tf.reduce_sum(inner.gradient(loss, w) * tf.stop_gradient(v))
    v.assign_sub(0.1 * (outer.gradient(along, w) - 1.0))
result = [v]
