# A compiled helper ran in an earlier cell.
# %%
import keras
import numpy as np
import tensorflow as tf

table = tf.Variable(tf.ones([5, 2]))
out = tf.Variable([1.0, -2.0])

@tf.function
def embed(ids):
    rows = tf.gather(table, ids)  # cause: outside-tape
    return tf.nn.l2_normalize(rows + 0.5, axis=0)

# %%
codes = embed(tf.constant([0, 3, 4]))

# %% check
with tf.GradientTape() as tape:
    score = tf.reduce_sum(codes * out)
result = tape.gradient(score, [table, out])
