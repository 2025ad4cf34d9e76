# A model keeps all of its weights in a `tf.Module`, and has its own loop.
# says: gain
# never says: frozen
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
class Knobs(tf.Module):
    def __init__(self):
        self.gain = tf.Variable(2.0)

class Amp(keras.Model):
    def __init__(self):
        super().__init__()
        self.knobs = Knobs()

    def call(self, v):
        return v * self.knobs.gain

amp = Amp()

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(amp(tf.ones((2, 1))) ** 2)
result = tape.gradient(loss, amp.trainable_variables)  # cause: no-sources
