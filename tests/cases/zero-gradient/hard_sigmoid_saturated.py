"""Every input of a hard sigmoid is past its limit."""
# compiles: yes

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([30.0, 40.0])

# %% check
with tf.GradientTape() as tape:
    gate = keras.activations.hard_sigmoid(w * 2)  # cause: zero-gradient
    loss = tf.reduce_sum((gate - 0.5) ** 2)
result = tape.gradient(loss, w)
