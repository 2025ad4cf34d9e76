# Scores were predicted in an earlier cell, and are sliced into batches.
# %%
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
body = keras.Sequential([keras.Input((2,)), keras.layers.Dense(2)])
head = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
x = np.random.rand(8, 2).astype("float32")

# %%
codes = body.predict(x, verbose=0)  # cause: left-tensorflow

# %% check
for start in (0, 4):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(head(codes[start : start + 4]) ** 2)
    result = tape.gradient(loss, body.trainable_variables + head.trainable_variables)
