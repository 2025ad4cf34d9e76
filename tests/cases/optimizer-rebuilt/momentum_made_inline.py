# The optimizer is made and used in one expression.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
w = tf.Variable(tf.zeros((4, 1)))
RATE = 0.05
# %% check
for epoch in range(3):
    for rows in (slice(0, 16), slice(16, 32)):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((x[rows] @ w - y[rows]) ** 2)
        grads = tape.gradient(loss, [w])
        keras.optimizers.SGD(RATE, momentum=0.9).apply_gradients(zip(grads, [w]))  # cause: optimizer-rebuilt
result = [w]
