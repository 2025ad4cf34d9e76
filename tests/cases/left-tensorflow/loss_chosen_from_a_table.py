# A loss is picked by name from a table of functions.
# %%
import keras
import numpy as np
import tensorflow as tf

w = tf.Variable([1.0, 2.0])
LOSSES = {
    "square": lambda e: tf.reduce_sum(e * e),
    "median": lambda e: np.median(e.numpy()),  # cause: left-tensorflow
}
config = {"loss": "median"}

# %% check
with tf.GradientTape() as tape:
    value = LOSSES[config["loss"]](w - 0.5)
    loss = tf.convert_to_tensor(value) * 2.0
result = tape.gradient(loss, w)
