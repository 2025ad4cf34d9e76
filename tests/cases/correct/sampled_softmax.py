"""Negative sampling over a large output table."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
table, out, bias = tf.Variable(tf.random.normal((30, 4))), tf.Variable(tf.random.normal((30, 4))), tf.Variable(tf.zeros(30))

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.nn.sampled_softmax_loss(out, bias, tf.constant([[1], [2]], tf.int64), tf.nn.embedding_lookup(table, [3, 4]), 5, 30))
result = [tf.convert_to_tensor(each) for each in tape.gradient(loss, [table, out, bias])]
