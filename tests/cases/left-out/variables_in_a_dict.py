# A model keeps bare variables in a dict.
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.out = keras.layers.Dense(1)
        self.extra = {"shift": tf.Variable(tf.zeros([4])), "scale": tf.Variable(np.ones(4, "float32"))}

    def call(self, t):
        return self.out(t * self.extra["scale"] + self.extra["shift"])

def main():
    net, optimizer = Net(), keras.optimizers.Adam(0.01)
    for _ in range(3):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((net(x) - y) ** 2)
        optimizer.apply(tape.gradient(loss, net.trainable_variables), net.trainable_variables)  # cause: left-out
    return net.get_weights()
# %% check
result = main()
