# Each example wakes one unit of forty, and each batch holds other examples.
# %%
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
W, head = tf.Variable(tf.eye(40)), tf.Variable(tf.ones((40, 1)))
b = tf.Variable(-0.5 * tf.ones(40))

# %% check
for k in range(20):
    x = tf.one_hot([(2 * k) % 40, (2 * k + 1) % 40], 40)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((tf.nn.relu(x @ W + b) @ head - 1) ** 2)
    for v, g in zip([W, b, head], tape.gradient(loss, [W, b, head])):
        v.assign_sub(0.01 * g)
result = [W, b, head]
