# A vector quantiser passes its gradient straight through, under `fit`. Correct code.
# runs: in CI
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
class Quantiser(layers.Layer):
    def build(self, shape):
        self.book = self.add_weight(shape=(shape[-1], 8), initializer="random_uniform")

    def call(self, z):
        gaps = tf.reduce_sum(z**2, 1, keepdims=True) + tf.reduce_sum(self.book**2, 0) - 2 * z @ self.book
        q = tf.matmul(tf.one_hot(tf.argmin(gaps, 1), 8), self.book, transpose_b=True)
        self.add_loss(0.25 * tf.reduce_mean((tf.stop_gradient(q) - z) ** 2) + tf.reduce_mean((q - tf.stop_gradient(z)) ** 2))
        return z + tf.stop_gradient(q - z)

class Trainer(keras.Model):
    def __init__(self):
        super().__init__()
        self.net = keras.Sequential([keras.Input((6,)), layers.Dense(3), Quantiser(), layers.Dense(6)])

    def call(self, x):
        return self.net(x)

    def train_step(self, x):
        with tf.GradientTape() as tape:
            total = tf.reduce_mean((x - self.net(x)) ** 2) + sum(self.net.losses)
        self.optimizer.apply_gradients(zip(tape.gradient(total, self.net.trainable_variables), self.net.trainable_variables))
        return {"loss": total}

trainer = Trainer()
trainer.compile(optimizer="adam")

# %% check
trainer.fit(np.random.randn(64, 6).astype("float32"), epochs=2, batch_size=8, verbose=0)
result = trainer.get_weights()
