# Dropout is always on, statistics are held on purpose, and a second pass only gives targets.
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)


class Always(layers.Dropout):
    def call(self, x):
        return super().call(x, training=True)


class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.a, self.norm, self.mc, self.drop, self.b = (
            layers.Dense(8),
            layers.BatchNormalization(),
            Always(0.2),
            layers.Dropout(0.1),
            layers.Dense(1),
        )

    def call(self, x, training=False):
        h = self.norm(self.a(x), training=False)
        return self.b(self.drop(self.mc(h), training=True))


net, opt, X = Net(), keras.optimizers.Adam(0.01), tf.random.normal((16, 4))
q = keras.Sequential([keras.Input((4,)), layers.Dense(4), layers.Dropout(0.1), layers.Dense(1)])
q_opt = keras.optimizers.SGD(0.01)

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(net(X) - X[:, :1]))
    opt.apply_gradients(zip(tape.gradient(loss, net.trainable_variables), net.trainable_variables))
    with tf.GradientTape() as tape:
        goal = tf.stop_gradient(1 + 0.9 * q(-X))
        loss = tf.reduce_mean(tf.square(q(X, training=True) - goal))
    q_opt.apply_gradients(zip(tape.gradient(loss, q.trainable_variables), q.trainable_variables))
result = net.get_weights() + q.get_weights()
