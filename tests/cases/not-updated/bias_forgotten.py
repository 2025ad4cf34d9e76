# The update of the bias is missing.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
w, b = tf.Variable(tf.zeros((4, 1))), tf.Variable(0.0)
# %% check
for _ in range(10):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((x @ w + b - y) ** 2)
    dw, db = tape.gradient(loss, [w, b])  # cause: not-updated
    w.assign_sub(0.1 * dw)
result = [w, b]
