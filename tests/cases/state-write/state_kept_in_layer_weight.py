"""A layer keeps its cell state in a Keras weight between time steps."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
class Memory(layers.Layer):
    def build(self, shape):
        self.kernel = self.add_weight(shape=(shape[-1], 3))
        self.state = self.add_weight(shape=(shape[0], 3), initializer="zeros", trainable=False)
    def call(self, x):
        new = tf.tanh(x @ self.kernel + 0.9 * self.state)
        self.state.assign(new)  # cause: state-write
        return new
memory, x = Memory(), tf.random.normal((2, 4, 2))

# %% check
with tf.GradientTape() as tape:
    outputs = [memory(x[:, t]) for t in range(4)]
    loss = tf.reduce_mean(outputs[-1] ** 2)
result = tape.gradient(loss, memory.trainable_variables)
