"""A stress loss takes the root of all pairwise distances, the zero diagonal included."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
embed = keras.Sequential([keras.Input((4,)), layers.Dense(3)])
x = tf.random.normal((5, 4))

# %%
def distances(z):
    squared = tf.reduce_sum(tf.square(z[:, None] - z[None]), axis=-1)
    return tf.sqrt(squared)  # cause: non-finite

# %% check
with tf.GradientTape() as tape:
    d = distances(embed(x))
    loss = tf.reduce_mean(tf.square(d - 1.0))
print("loss", float(loss))
result = tape.gradient(loss, embed.trainable_variables)
