# Negated gradients make an optimizer climb.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
w, optimizer = tf.Variable(tf.ones((4, 1))), keras.optimizers.SGD(0.3)
# %% check
for _ in range(14):
    with tf.GradientTape() as tape:
        spread = tf.reduce_mean((x @ w) ** 2)
    optimizer.apply_gradients([(-tape.gradient(spread, w), w)])
result = [w]
