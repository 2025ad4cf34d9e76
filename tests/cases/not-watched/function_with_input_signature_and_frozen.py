"""A compiled method with a signature asks for a frozen variable."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
class Net(tf.Module):
    def __init__(self):
        self.w, self.b = tf.Variable(1.0), tf.Variable(0.5, trainable=False)
    @tf.function(input_signature=[tf.TensorSpec([None])])
    def slopes(self, x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum((self.w * x + self.b) ** 2)
        return tape.gradient(loss, [self.w, self.b])  # cause: not-watched
net = Net()
net.slopes(tf.ones(2))

# %% check
result = net.slopes(tf.ones(3))
