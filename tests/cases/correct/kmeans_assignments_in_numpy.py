"""Centres are fitted to the points that NumPy assigns to them."""

import numpy as np
import tensorflow as tf

tf.random.set_seed(0)
points, centres = tf.random.normal((20, 2)), tf.Variable(tf.random.normal((3, 2)))

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        distances = tf.reduce_sum(tf.square(points[:, None] - centres[None]), -1)
        nearest = np.argmin(distances.numpy(), axis=1)
        loss = tf.reduce_mean(tf.square(points - tf.gather(centres, nearest)))
    centres.assign_sub(0.1 * tf.convert_to_tensor(tape.gradient(loss, centres)))
result = centres
