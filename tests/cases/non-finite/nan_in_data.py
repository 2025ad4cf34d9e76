# One batch of five holds a NaN.
# says: `batch`
# never says: entries of `loss`
# compiles: yes
# %%
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([1.0, 1.0])
batches = np.ones((5, 16, 2), "float32")
batches[3, 7, 1] = np.nan

# %% check
for batch in batches:
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((tf.linalg.matvec(batch, w) - 1) ** 2)  # cause: non-finite
    result = tape.gradient(loss, w)
