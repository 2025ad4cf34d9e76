"""The key bias of attention cancels in the softmax."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
attention, x = layers.MultiHeadAttention(2, 3), tf.random.normal((2, 4, 5))

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(attention(x, x) - x))
result = tape.gradient(loss, attention.trainable_variables)
