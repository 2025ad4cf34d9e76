# The derivative of a sum with respect to one of its two terms is printed.
# says: tape\.watch\(first\)
# never says: no longer a variable
# compiles: yes
# %%
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(1)
base = tf.Variable(0.7, name="base")
offset = tf.constant(2.0)

# %% check
first = base + offset
# first = tf.constant(2.0)
second = tf.constant(5.0)
with tf.GradientTape() as tape:
    total = first + second
    slope = tape.gradient(total, first)  # cause: not-watched
    print(slope)
result = slope
