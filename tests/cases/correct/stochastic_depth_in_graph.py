"""A compiled branch is skipped on some steps."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w, v, step_count = tf.Variable([1.0, 2.0]), tf.Variable([0.5, 0.5]), tf.Variable(0)
@tf.function
def step(x):
    step_count.assign_add(1)
    with tf.GradientTape() as tape:
        hidden = x * w
        if step_count % 2 == 1:
            hidden = hidden + tf.tanh(hidden * v)
        loss = tf.reduce_sum(hidden**2)
    return tape.gradient(loss, [w, v])

# %% check
result = [step(tf.ones(2)) for _ in range(8)]
