"""An attention block projects its values with the key layer by mistake."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
class Attention(layers.Layer):
    def build(self, shape):
        self.query, self.key, self.value = (layers.Dense(4, use_bias=False, name=name) for name in "qkv")
        for projection in (self.query, self.key, self.value):
            projection.build(shape)

    def call(self, h):
        weights = tf.nn.softmax(tf.matmul(self.query(h), self.key(h), transpose_b=True) / 2.0)
        return weights @ self.key(h)


block = Attention()
tokens = tf.random.normal((2, 5, 4))
block(tokens)

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(block(tokens) - tokens))
result = tape.gradient(loss, block.trainable_variables)  # cause: unused-source
