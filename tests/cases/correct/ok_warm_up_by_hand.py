# The rate rises from zero so slowly that the first steps are lost in rounding.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
w = tf.Variable(tf.ones((4, 1)) * 5)
# %% check
for step in range(10):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((x @ w - y) ** 2)
    w.assign_sub(1e-4 * step / 100_000 * tape.gradient(loss, w))
result = [w]
