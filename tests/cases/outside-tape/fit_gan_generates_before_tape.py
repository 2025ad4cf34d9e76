"""A custom train step runs the generator before it opens the tape."""
# raises: ValueError

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
class Gan(keras.Model):
    def __init__(self):
        super().__init__()
        self.generator, self.judge = layers.Dense(2), layers.Dense(1)
    def call(self, x):
        return self.judge(self.generator(x))
    def train_step(self, x):
        fake = self.generator(x)  # cause: outside-tape
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.softplus(-self.judge(fake)))
        self.optimizer.apply(tape.gradient(loss, self.generator.trainable_weights), self.generator.trainable_weights)
        return {"loss": loss}
model = Gan()
model(np.ones((1, 2)))
model.compile("adam")

# %% check
model.fit(np.ones((4, 2), "float32"), verbose=0)
