"""Per-example gradients are taken of an input that is not watched."""

import tensorflow as tf

tf.random.set_seed(0)
w = tf.Variable([1.0, 2.0])

@tf.function
def saliency(x):
    with tf.GradientTape() as tape:
        out = tf.vectorized_map(lambda row: tf.reduce_sum(row * w), x)
    return tape.gradient(out, x)  # cause: not-watched

# %% check
result = saliency(tf.ones((3, 2)))
