# Hand-written momentum with too large a rate, in a compiled step.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
w, v = tf.Variable(tf.ones((4, 1))), tf.Variable(tf.zeros((4, 1)), trainable=False)
@tf.function
def step():
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((10 * x @ w - y) ** 2)
    gradient = tape.gradient(loss, w)  # cause: diverging
    v.assign(0.5 * v + -0.02 * gradient)
    w.assign_add(v)
# %% check
for _ in range(14):
    step()
result = [w]
