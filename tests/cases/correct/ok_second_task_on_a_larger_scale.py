# Training goes on with labels that are a thousand times larger, and is still on its way down.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
w, optimizer = tf.Variable(tf.zeros((4, 1))), keras.optimizers.SGD(0.02)
# %% check
for number in range(24):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((x @ w - y * (1 if number < 14 else 1000)) ** 2)
    optimizer.apply([tape.gradient(loss, w)], [w])
result = [w]
