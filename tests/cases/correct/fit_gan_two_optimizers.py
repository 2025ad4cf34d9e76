"""A GAN's `train_step` has two tapes and draws seeded noise."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
class Gan(keras.Model):
    def __init__(self):
        super().__init__()
        self.maker, self.judge = (keras.Sequential([keras.Input((2,)), layers.Dense(size)]) for size in (2, 1))
        self.optimizers, self.seeds = [keras.optimizers.Adam(), keras.optimizers.Adam()], keras.random.SeedGenerator(1)
        self.built = True

    def train_step(self, real):
        fake = self.maker(keras.random.normal(tf.shape(real), seed=self.seeds))
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.softplus(self.judge(fake)) + tf.nn.softplus(-self.judge(real)))
        self.optimizers[0].apply(tape.gradient(loss, self.judge.trainable_weights), self.judge.trainable_weights)
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.softplus(-self.judge(self.maker(keras.random.normal(tf.shape(real), seed=self.seeds)))))
        self.optimizers[1].apply(tape.gradient(loss, self.maker.trainable_weights), self.maker.trainable_weights)
        return {"loss": loss}


gan = Gan()
gan.compile()

# %% check
gan.fit(np.random.normal(size=(18, 2)).astype("float32"), batch_size=4, epochs=2, verbose=0)
result = gan.maker.get_weights()
