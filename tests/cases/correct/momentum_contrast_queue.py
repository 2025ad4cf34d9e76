"""Momentum contrast keeps past keys in a variable and averages its key encoder."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
query_net = keras.Sequential([keras.Input((5,)), layers.Dense(3)])
key_net = keras.models.clone_model(query_net)
queue = tf.Variable(tf.random.normal((8, 3)), trainable=False)
optimizer = keras.optimizers.SGD(0.1)

# %% check
for step in range(3):
    x = tf.random.normal((4, 5))
    with tf.GradientTape() as tape:
        q, k = tf.math.l2_normalize(query_net(x), 1), tf.math.l2_normalize(key_net(x), 1)
        logits = tf.concat([tf.reduce_sum(q * k, 1, keepdims=True), tf.matmul(q, queue, transpose_b=True)], 1)
        loss = -tf.reduce_mean(tf.nn.log_softmax(logits / 0.5)[:, 0])
        queue.assign(tf.concat([k, queue[:-4]], 0))
    result = tape.gradient(loss, query_net.trainable_variables)
    optimizer.apply_gradients(zip(result, query_net.trainable_variables))
    for slow, fast in zip(key_net.weights, query_net.weights):
        slow.assign(0.9 * slow + 0.1 * fast)
