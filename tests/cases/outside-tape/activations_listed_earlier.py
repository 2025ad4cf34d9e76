# Activations were appended to a list in an earlier cell.
# %%
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
stack = [keras.layers.Dense(2), keras.layers.Dense(2)]
picture = tf.Variable(tf.ones([1, 2]))

# %%
outputs = []
for layer in stack:
    outputs.append(layer(picture))  # cause: outside-tape

# %% check
with tf.GradientTape() as tape:
    loss = tf.add_n([tf.reduce_sum(each**2) for each in outputs])
result = tape.gradient(loss, picture)
