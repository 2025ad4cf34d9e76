"""A hard Gumbel-softmax sample passes its gradient to the soft one."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
chooser, decoder = layers.Dense(4), layers.Dense(3)
x = tf.random.normal((8, 3))

# %% check
with tf.GradientTape() as tape:
    gumbel = -tf.math.log(-tf.math.log(tf.random.uniform((8, 4), 1e-6, 0.999)))
    soft = tf.nn.softmax((chooser(x) + gumbel) / 0.7)
    hard = tf.cast(tf.equal(soft, tf.reduce_max(soft, axis=1, keepdims=True)), tf.float32)
    loss = tf.reduce_mean(tf.square(decoder(tf.stop_gradient(hard - soft) + soft) - x))
result = tape.gradient(loss, chooser.trainable_variables + decoder.trainable_variables)
