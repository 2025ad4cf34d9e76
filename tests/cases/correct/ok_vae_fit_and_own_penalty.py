# Under fit Keras adds every term; afterwards a loop has a penalty of its own on the regularised weights.
# %%
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)


class Kl(layers.Layer):
    def call(self, z):
        self.add_loss(0.1 * tf.reduce_mean(z**2))
        return z


net = keras.Sequential(
    [
        keras.Input((4,)),
        layers.Dense(2, kernel_regularizer="l2"),
        Kl(),
        layers.BatchNormalization(),
        layers.Dropout(0.1),
        layers.Dense(4),
    ]
)
net.compile("adam", "mse")
X = np.random.randn(32, 4).astype("float32")
other = layers.Dense(4, kernel_regularizer="l2", bias_regularizer=keras.regularizers.l2(0.0))
opt = keras.optimizers.SGD(0.1)

# %% check
net.fit(X, X, epochs=2, verbose=0)
for _ in range(3):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((other(X) - X) ** 2) + 0.01 * tf.nn.l2_loss(other.kernel)
    opt.apply_gradients(zip(tape.gradient(loss, other.weights), other.weights))
result = net.get_weights() + other.get_weights()
