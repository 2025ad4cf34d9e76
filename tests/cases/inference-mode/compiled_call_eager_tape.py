# A model's call is compiled, and an eager loop neither trains its Dropout nor adds its regulariser.
# %%
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

keras.utils.set_random_seed(0)


class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.a, self.drop, self.b = layers.Dense(8, "tanh", kernel_regularizer="l2"), layers.Dropout(0.3), layers.Dense(1)

    @tf.function
    def call(self, x, training=None):
        return self.b(self.drop(self.a(x), training=training))


net, opt, X = Net(), keras.optimizers.Adam(0.01), tf.random.normal((8, 4))

# %% check
for _ in range(2):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((net(X) - 1) ** 2)  # cause: inference-mode
    opt.apply_gradients(zip(tape.gradient(loss, net.trainable_weights), net.trainable_weights))  # cause: losses-dropped
result = net.get_weights()
