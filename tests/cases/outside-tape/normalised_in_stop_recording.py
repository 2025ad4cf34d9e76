"""A block meant for logging also normalises the embeddings."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
encoder = keras.Sequential([keras.Input((5,)), layers.Dense(3)])
temperature = tf.Variable(0.5, name="temperature")
x = tf.random.normal((6, 5))

# %% check
with tf.GradientTape() as tape:
    z = encoder(x)
    with tape.stop_recording():
        print("mean length", float(tf.reduce_mean(tf.norm(z, axis=1))))
        z = tf.math.l2_normalize(z, axis=1)  # cause: outside-tape
    loss = tf.reduce_mean(tf.reduce_logsumexp(z @ tf.transpose(z) / temperature, axis=1))
result = tape.gradient(loss, encoder.trainable_variables + [temperature])
