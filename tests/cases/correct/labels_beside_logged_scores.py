# Labels travel in one record with scores that are only logged. Correct code.
# %%
import keras
import numpy as np
import tensorflow as tf

import collections

Record = collections.namedtuple("Record", "scores labels")
w = tf.Variable([0.5, -0.5])

def look(x):
    return Record((x * w).numpy(), np.ones(2, "float32"))

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        record = look(tf.ones([2]))
        loss = tf.reduce_sum((w - record.labels) ** 2)
    result = tape.gradient(loss, w)
