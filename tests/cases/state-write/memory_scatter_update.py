"""A memory network writes its slots with scatter_nd_update and then attends over them."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
write_head, query_head = layers.Dense(4), layers.Dense(4)
memory = tf.Variable(tf.zeros((6, 4)), trainable=False, name="memory")
facts, question = tf.random.normal((2, 3)), tf.random.normal((1, 3))

# %% check
with tf.GradientTape() as tape:
    memory.scatter_nd_update([[1], [4]], write_head(facts))  # cause: state-write
    attention = tf.nn.softmax(tf.matmul(query_head(question), memory, transpose_b=True))
    loss = tf.reduce_sum(tf.square(attention @ memory - 1.0))
result = tape.gradient(loss, write_head.trainable_variables + query_head.trainable_variables)
