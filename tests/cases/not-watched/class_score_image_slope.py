# The gradient of a class score with respect to a blank image is printed.
# says: `score` (does not|is not|is a constant|never)
# edits: none
# compiles: yes
# %%
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(1)
scorer = keras.Sequential([keras.Input((8, 8, 1)), layers.Flatten(), layers.Dense(1)])

# %% check
blank = tf.ones([1, 8, 8, 1], tf.float32)
with tf.GradientTape() as tape:

    score = tf.constant([2.718], dtype=tf.float32)
    slope = tape.gradient(score, blank)  # cause: not-watched|unused-source

    print("slope: ", None if slope is None else float(tf.norm(slope)))
result = slope
