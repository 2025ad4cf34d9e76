# A compiled step climbs, with a negative rate.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
w = tf.Variable(tf.ones((4, 1)))
@tf.function
def step(rate=-0.3):
    with tf.GradientTape() as tape:
        spread = tf.reduce_mean((x @ w) ** 2)
    w.assign_sub(rate * tape.gradient(spread, w))
# %% check
for _ in range(14):
    step()
result = [w]
