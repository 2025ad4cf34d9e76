# The inner step is taken on the outer tape, and only the outer gradient is applied.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
w, optimizer = tf.Variable(tf.ones((4, 1))), keras.optimizers.Adam(0.01)
# %% check
for shift in range(8):
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            loss = tf.reduce_mean((x @ w - y - shift) ** 2)
        fast = w - 0.1 * inner.gradient(loss, w)
        after = tf.reduce_mean((x @ fast - y - shift) ** 2)
    optimizer.apply([outer.gradient(after, w)], [w])
result = [w]
