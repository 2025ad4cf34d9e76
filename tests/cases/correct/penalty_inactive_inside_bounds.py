"""A bound's penalty is flat while the variable is inside."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([0.2, 0.3])

# %% check
for _ in range(6):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum((w - 0.5) ** 2) + 100 * tf.reduce_sum(tf.nn.relu(w - 1))
    w.assign_sub(0.1 * tape.gradient(loss, w))
result = w.numpy()
