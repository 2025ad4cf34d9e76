"""A custom train_step adds the running mean of its penalty, not the penalty, to the loss."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
x = np.random.normal(size=(16, 4)).astype("float32")

# %%
class Contractive(keras.Model):
    def __init__(self):
        super().__init__()
        self.encode, self.decode = layers.Dense(2), layers.Dense(4)
        self.size_tracker = keras.metrics.Mean(name="size")

    def call(self, x):
        return self.decode(self.encode(x))

    def train_step(self, x):
        with tf.GradientTape() as tape:
            code = self.encode(x)
            self.size_tracker.update_state(tf.reduce_mean(tf.square(code)))  # cause: state-write
            loss = tf.reduce_mean(tf.square(self.decode(code) - x)) + self.size_tracker.result()
        self.optimizer.apply(tape.gradient(loss, self.trainable_variables), self.trainable_variables)
        return {"loss": loss}


model = Contractive()
model(x)
model.compile(optimizer="sgd")

# %% check
model.fit(x, batch_size=8, epochs=2, verbose=0)
result = model.get_weights()
