# Adapted weights are computed for each task and only evaluated.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
w, optimizer = tf.Variable(tf.ones((4, 1))), keras.optimizers.Adam()
# %% check
result = []
for shift in range(8):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((x @ w - y - shift) ** 2)
    fast = w - 0.1 * tape.gradient(loss, w)
    result.append(float(tf.reduce_mean((x @ fast - y - shift) ** 2)))
