# Predictions go through a record array and come back.
# %%
import keras
import numpy as np
import tensorflow as tf

import dataclasses

@dataclasses.dataclass
class Batch:
    scores: object
    labels: object

w = tf.Variable([0.5, -0.5])
bias = tf.Variable(0.0)

def collect(x):
    scores = (x * w).numpy()  # cause: left-tensorflow
    return Batch(scores=scores, labels=np.ones(2, "float32"))

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        batch = collect(tf.ones([2]))
        loss = tf.reduce_sum((bias + batch.scores - batch.labels) ** 2)
    result = tape.gradient(loss, [w, bias])
