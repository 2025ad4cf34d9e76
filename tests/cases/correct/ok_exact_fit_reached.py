# A fit without noise has reached the limit of float32 in an earlier cell.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
w = tf.Variable(tf.zeros((4, 1)))
goal = x @ tf.constant([[100.0], [-200.0], [50.0], [7.0]])
@tf.function
def step():
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((x @ w - goal) ** 2)
    w.assign_sub(0.05 * tape.gradient(loss, w))
for _ in range(600):
    step()
# %% check
for _ in range(10):
    step()
result = [w]
