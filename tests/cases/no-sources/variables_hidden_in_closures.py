"""A module keeps its variables in a closure, so it lists none to train."""
# compiles: yes

import tensorflow as tf

tf.random.set_seed(0)
def affine(rows, columns):
    kernel = tf.Variable(tf.random.normal((rows, columns)))
    return lambda h: h @ kernel


class Net(tf.Module):
    def __init__(self):
        self.first, self.second = affine(3, 4), affine(4, 1)

    def __call__(self, x):
        return self.second(tf.tanh(self.first(x)))


net = Net()

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(net(tf.random.normal((5, 3)))))
result = tape.gradient(loss, net.trainable_variables)  # cause: no-sources
