"""Layer normalisation over one unit gives a constant."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
dense, norm, x = layers.Dense(1), layers.LayerNormalization(), tf.random.normal((6, 3))

# %% check
with tf.GradientTape() as tape:
    out = norm(dense(x))  # cause: zero-gradient
    loss = tf.reduce_mean(tf.square(out - 1))
result = tape.gradient(loss, dense.trainable_variables)
