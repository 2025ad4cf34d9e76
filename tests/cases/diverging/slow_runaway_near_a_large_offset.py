# The rate is just past the limit, and the weight is large beside its error.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
w = tf.Variable(1000.1)
# %% check
for _ in range(30):
    with tf.GradientTape() as tape:
        loss = (w - 1000.0) ** 2
    w.assign_sub(1.1 * tape.gradient(loss, w))  # cause: diverging
result = [w]
