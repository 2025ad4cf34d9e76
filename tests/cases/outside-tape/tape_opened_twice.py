"""The tape is opened again for the loss, as a new tape."""
# compiles: yes

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([1.0, 2.0])

# %% check
with tf.GradientTape() as tape:
    guess = w * 3  # cause: outside-tape
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(guess**2)
result = tape.gradient(loss, w)
