"""A compiled step clips a log scale that starts outside the allowed range."""

import tensorflow as tf

tf.random.set_seed(0)
log_scale = tf.Variable([3.0, 4.0], name="log_scale")
centre = tf.Variable([0.0, 0.0], name="centre")
actions = tf.random.normal((8, 2), 1.0)

# %%
@tf.function
def step():
    with tf.GradientTape() as tape:
        bounded = tf.clip_by_value(log_scale, -5.0, 2.0)  # cause: zero-gradient
        nll = tf.reduce_mean(0.5 * tf.square((actions - centre) / tf.exp(bounded)) + bounded)
    grads = tape.gradient(nll, [centre, log_scale])
    centre.assign_sub(0.1 * grads[0])
    log_scale.assign_sub(0.1 * grads[1])
    return grads

# %% check
for _ in range(3):
    result = step()
