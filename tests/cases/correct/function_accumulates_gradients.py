"""A compiled step with seeded dropout adds its gradients into variables, and applies them every other call."""

import tensorflow as tf

tf.random.set_seed(0)
w = tf.Variable(tf.random.normal((4, 2)), name="w")
total = tf.Variable(tf.zeros((4, 2)), trainable=False)
calls = tf.Variable(0, trainable=False)
x, y = tf.random.normal((8, 4)), tf.random.normal((8, 2))

# %%
@tf.function
def step():
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(tf.nn.dropout(x @ w, 0.2) - y))
    total.assign_add(tape.gradient(loss, w))
    if calls.assign_add(1) % 2 == 0:
        w.assign_sub(0.05 * total)
        total.assign(tf.zeros_like(total))
    return loss


step()

# %% check
result = [step() for _ in range(4)] + [w]
