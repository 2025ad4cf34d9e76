"""Integer corners pick pixels, and the fractions carry the gradient."""
# compiles: yes

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
shift, row = tf.Variable(0.3), tf.random.normal((10,))

# %% check
with tf.GradientTape() as tape:
    place = tf.range(8.0) + shift
    left = tf.floor(place)
    index = tf.cast(left, tf.int32)
    value = (left + 1 - place) * tf.gather(row, index) + (place - left) * tf.gather(row, index + 1)
    loss = tf.reduce_sum(value**2)
result = tape.gradient(loss, shift)
