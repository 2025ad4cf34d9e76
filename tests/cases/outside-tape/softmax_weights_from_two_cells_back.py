"""Mixture weights are made two cells earlier, through a helper."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
logits, parts = tf.Variable([0.1, 0.4]), tf.Variable([1.0, 2.0])
def mixture():
    return tf.nn.softmax(logits)  # cause: outside-tape

# %%
shares = mixture()

# %%
print(shares.numpy())

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(shares * parts) ** 2 + tf.reduce_sum(logits**2)
result = tape.gradient(loss, [logits, parts])
