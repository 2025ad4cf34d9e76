# Scores with a -inf mask are differentiated through their largest. Correct code.
# compiles: yes
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
w = tf.Variable([0.2, 0.4, 0.1])

# %% check
with tf.GradientTape(persistent=True) as tape:
    scores = w * 2 + tf.constant([0.0, -np.inf, 0.0])
    best = tf.reduce_max(scores)
result = [tape.gradient(scores, w), tape.gradient(best, w)]
