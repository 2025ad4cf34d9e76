# A model's call hands its default on to a Dropout.
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)


class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.a, self.drop, self.b = layers.Dense(8, "tanh"), layers.Dropout(0.3), layers.Dense(1)

    def call(self, x, training=False):
        return self.b(self.drop(self.a(x), training=training))


net, opt, X = Net(), keras.optimizers.Adam(0.01), tf.random.normal((16, 4))


@tf.function
def step():
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(net(X) - X[:, :1]))  # cause: inference-mode
    opt.apply_gradients(zip(tape.gradient(loss, net.trainable_variables), net.trainable_variables))


step()

# %% check
for _ in range(3):
    step()
result = net.get_weights()
