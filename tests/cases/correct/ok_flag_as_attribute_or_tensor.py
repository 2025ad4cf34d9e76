# `training` comes from a setting of the model's own, or is a tensor.
# %%
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

keras.utils.set_random_seed(0)


class Net(keras.Model):
    def __init__(self, adapt):
        super().__init__()
        self.adapt, self.a, self.norm, self.drop = adapt, layers.Dense(3), layers.BatchNormalization(), layers.Dropout(0.1)

    def call(self, x, training=False):
        return self.drop(self.norm(self.a(x), training=self.adapt), training=tf.constant(True))


net, opt, X = Net(False), keras.optimizers.Adam(0.01), tf.random.normal((8, 4))

# %% check
for _ in range(2):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((net(X) - 1) ** 2)
    opt.apply_gradients(zip(tape.gradient(loss, net.trainable_weights), net.trainable_weights))
result = net.get_weights()
