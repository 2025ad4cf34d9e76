# Features from an earlier cell are rebound inside the tape, so no name holds them any more.
# %%
import keras
import numpy as np
import tensorflow as tf

basis = tf.Variable(tf.eye(3))
head = tf.Variable(tf.ones([3, 1]))
points = np.arange(12, dtype="float32").reshape(4, 3)

# %%
features = points @ basis  # cause: outside-tape

# %% check
with tf.GradientTape() as tape:
    features = features + 1.0
    loss = tf.reduce_mean((features @ head) ** 2)
result = tape.gradient(loss, [basis, head])
