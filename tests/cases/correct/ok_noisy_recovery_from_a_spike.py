# One batch of outliers throws a fitted model off, and it is on its way back, batch by noisy batch.
import tensorflow as tf

tf.random.set_seed(0)
truth = tf.constant([[1.0], [-2.0]])
w = tf.Variable(truth + 1e-4)
# %% check
for step in range(1, 121):
    x = tf.random.normal((4, 2)) * (1000.0 if step == 8 else 1.0)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((x @ w - x @ truth) ** 2)
    w.assign_sub(0.015 * tape.gradient(loss, w))
result = [w]
