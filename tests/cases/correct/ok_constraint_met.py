# A penalty is met, so that the loss and its gradient are zero from the start. Correct code.
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
w = tf.Variable([0.2, 0.4])

# %% check
for _ in range(6):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.square(w - tf.constant([0.2, 0.4])))
    w.assign_sub(0.1 * tape.gradient(loss, w))
result = w
