# A recursive network takes each leaf through NumPy.
# %%
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
table = tf.Variable(tf.random.normal((6, 4)))
merge = layers.Dense(4, activation="tanh")

def encode(tree):
    if isinstance(tree, int):
        return tf.constant(table[tree:tree + 1].numpy())  # cause: left-tensorflow
    return merge(tf.concat([encode(child) for child in tree], 1))

encode((0, 1))

# %% check
for tree in [((0, 1), (2, (3, 4))), (5, (1, 2)), ((((0, 1), 2), 3), 4)]:
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(encode(tree) ** 2)
    result = tape.gradient(loss, [table, *merge.trainable_weights])
