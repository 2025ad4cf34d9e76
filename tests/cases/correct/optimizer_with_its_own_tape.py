# Correct: an optimizer subclass takes a second gradient while it applies the first.
# %%
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
w = keras.Variable(np.float32([1.0, -2.0]))

def cost():
    return tf.reduce_sum(tf.cosh(w))

class Lookahead(keras.optimizers.SGD):
    def update_step(self, gradient, variable, learning_rate):
        self.assign_sub(variable, 0.5 * learning_rate * gradient)
        with tf.GradientTape() as tape:
            again = cost()
        self.assign_sub(variable, 0.5 * learning_rate * tape.gradient(again, variable))

optimizer = Lookahead(0.1)

# %% check
for _ in range(6):
    with tf.GradientTape() as tape:
        loss = cost()
    optimizer.apply_gradients([(tape.gradient(loss, w), w)])
result = w.numpy()
