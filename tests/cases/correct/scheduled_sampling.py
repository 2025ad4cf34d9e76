"""A decoder is fed its own most likely token."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
embed, cell, head = layers.Embedding(5, 4), layers.GRUCell(4), layers.Dense(5)
wanted = tf.constant([[1, 2, 3, 4]] * 2)

# %% check
with tf.GradientTape() as tape:
    token, state, loss = tf.zeros(2, tf.int64), tf.ones((2, 4)), 0.0
    for t in range(4):
        out, state = cell(embed(token), state)
        logits = head(out)
        loss += tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(wanted[:, t], logits))
        token = tf.argmax(logits, -1)
result = tape.gradient(loss, embed.trainable_variables + cell.trainable_variables + head.trainable_variables)
