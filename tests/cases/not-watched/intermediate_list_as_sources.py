# edits: none
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.constant(0.5)
# %% check
hs = []
with tf.GradientTape() as tape:
    h = w
    for i in range(3):
        h = tf.tanh(h)
        hs.append(h)
result = tape.gradient(h, hs)  # cause: not-watched
