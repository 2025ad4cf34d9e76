"""A triplet loss is zero on some batches, among them the last."""
# compiles: yes

import tensorflow as tf

tf.random.set_seed(0)
w = tf.Variable(tf.eye(2))
near, far = tf.constant([[0.1, 0.0]]), [tf.constant([[each, 0.0]]) for each in (0.2, 3.0, 0.3, 3.0)]

# %% check
for other in far:
    with tf.GradientTape() as tape:
        loss = tf.nn.relu(tf.reduce_sum(tf.square(near @ w)) - tf.reduce_sum(tf.square(other @ w)) + 1.0)
    w.assign_sub(0.01 * tape.gradient(loss, w))
result = w
