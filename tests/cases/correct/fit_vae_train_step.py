"""A variational autoencoder samples and tracks its losses in a custom train_step."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
x = np.random.rand(16, 6).astype("float32")

# %%
class Vae(keras.Model):
    def __init__(self):
        super().__init__()
        self.encoder = keras.Sequential([keras.Input((6,)), layers.Dense(4)])
        self.decoder = keras.Sequential([keras.Input((2,)), layers.Dense(6, activation="sigmoid")])
        self.kl_tracker = keras.metrics.Mean(name="kl")
        self.seeds = keras.random.SeedGenerator(1)

    def train_step(self, x):
        with tf.GradientTape() as tape:
            mean, log_var = tf.split(self.encoder(x), 2, axis=1)
            z = mean + tf.exp(0.5 * log_var) * keras.random.normal(tf.shape(mean), seed=self.seeds)
            kl = -0.5 * tf.reduce_mean(1.0 + log_var - tf.square(mean) - tf.exp(log_var))
            self.kl_tracker.update_state(kl)
            loss = tf.reduce_mean(keras.losses.binary_crossentropy(x, self.decoder(z))) + kl
        self.optimizer.apply(tape.gradient(loss, self.trainable_weights), self.trainable_weights)
        return {"loss": loss, "kl": self.kl_tracker.result()}


model = Vae()
model.compile(optimizer="adam")

# %% check
model.fit(x, batch_size=8, epochs=2, verbose=0)
result = model.get_weights()
