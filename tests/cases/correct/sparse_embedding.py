"""An embedding table gets IndexedSlices that touch a few rows, with padding masked out."""
# runs: everywhere
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
table = layers.Embedding(500, 4)
head = layers.Dense(1)
tokens = tf.constant([[7, 41, 7, 0], [300, 2, 0, 0], [41, 9, 88, 13]])
liked = tf.constant([[1.0], [0.0], [1.0]])

# %% check
with tf.GradientTape() as tape:
    present = tf.cast(tokens != 0, tf.float32)[..., None]
    pooled = tf.reduce_sum(table(tokens) * present, axis=1) / tf.reduce_sum(present, axis=1)
    loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(liked, head(pooled)))
result = tape.gradient(loss, table.trainable_variables + head.trainable_variables)
