"""Attention over a real sequence, with dropout, in half precision."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
keras.config.set_dtype_policy("mixed_bfloat16")
attention, head = layers.MultiHeadAttention(2, 4, dropout=0.1), layers.Dense(1, dtype="float32")
x = tf.random.normal((2, 5, 4))

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean((head(attention(x, x, use_causal_mask=True, training=True)) - 1) ** 2)
result = tape.gradient(loss, attention.trainable_variables + head.trainable_variables)
