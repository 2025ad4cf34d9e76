# A critic with a gradient penalty takes three steps for each of the generator's. Correct code.
# runs: in CI
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
class WGAN(keras.Model):
    def __init__(self):
        super().__init__()
        self.g = keras.Sequential([keras.Input((3,)), layers.Dense(8, use_bias=False), layers.BatchNormalization(), layers.LeakyReLU(0.2), layers.Dense(2)])
        self.d = keras.Sequential([keras.Input((2,)), layers.Dense(8), layers.LeakyReLU(0.2), layers.Dropout(0.2), layers.Dense(1)])
        self.go, self.do = keras.optimizers.Adam(2e-3, 0.5), keras.optimizers.Adam(2e-3, 0.5)

    def penalty(self, real, fake):
        mixed = real + tf.random.uniform([tf.shape(real)[0], 1]) * (fake - real)
        with tf.GradientTape() as t:
            t.watch(mixed)
            score = self.d(mixed, training=True)
        return tf.reduce_mean((tf.sqrt(tf.reduce_sum(t.gradient(score, [mixed])[0] ** 2, 1)) - 1) ** 2)

    def train_step(self, real):
        n = tf.shape(real)[0]
        for _ in range(3):
            with tf.GradientTape() as tape:
                fake = self.g(tf.random.normal((n, 3)), training=True)
                d_loss = tf.reduce_mean(self.d(fake, training=True)) - tf.reduce_mean(self.d(real, training=True)) + 10 * self.penalty(real, fake)
            self.do.apply_gradients(zip(tape.gradient(d_loss, self.d.trainable_variables), self.d.trainable_variables))
        with tf.GradientTape() as tape:
            g_loss = -tf.reduce_mean(self.d(self.g(tf.random.normal((n, 3)), training=True), training=True))
        self.go.apply_gradients(zip(tape.gradient(g_loss, self.g.trainable_variables), self.g.trainable_variables))
        return {"d": d_loss, "g": g_loss}

gan = WGAN()
gan.compile()

# %% check
gan.fit(np.random.randn(64, 2).astype("float32") + 2, batch_size=8, verbose=0)
result = gan.get_weights()
