# Gradients of a half-precision copy update float32 weights, which are copied back.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
master = tf.Variable(tf.ones((4, 1)))
copy, optimizer = tf.Variable(tf.cast(master, tf.float16)), keras.optimizers.SGD(1e-6)
# %% check
for _ in range(8):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((x @ tf.cast(copy, tf.float32) - y) ** 2)
    optimizer.apply([tf.cast(tape.gradient(loss, copy), tf.float32)], [master])
    copy.assign(tf.cast(master, tf.float16))
result = [master]
