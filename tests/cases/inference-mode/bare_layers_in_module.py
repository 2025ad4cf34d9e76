# A tf.Module calls its layers one by one.
# edits: none
# %%
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

keras.utils.set_random_seed(0)


class Net(tf.Module):
    def __init__(self):
        self.a, self.drop, self.b = layers.Dense(8, "tanh"), layers.Dropout(0.3), layers.Dense(1)

    def __call__(self, x):
        x = self.a(x)
        x = self.drop(x)  # cause: inference-mode
        return self.b(x)


net, opt, X = Net(), keras.optimizers.Adam(0.01), tf.random.normal((16, 4))

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(net(X) - X[:, :1]))
    opt.apply_gradients(zip(tape.gradient(loss, net.trainable_variables), net.trainable_variables))
result = net.trainable_variables
