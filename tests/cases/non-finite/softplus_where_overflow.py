"""A hand-written softplus guards against overflow with tf.where, which does not guard the gradient."""

import tensorflow as tf

w = tf.Variable([1.0, 3.0], name="w")
x = tf.constant([0.5, 40.0])

# %%
def softplus(h):
    grown = tf.exp(h)  # cause: non-finite
    return tf.where(h > 20.0, h, tf.math.log1p(grown))

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(softplus(w * x))
print("loss", float(loss))
result = tape.gradient(loss, w)
