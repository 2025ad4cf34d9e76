"""A CTC loss on dense labels."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((7, 3)), layers.Dense(4)])
x, labels = tf.random.normal((2, 7, 3)), tf.constant([[1, 2], [3, 1]])

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.nn.ctc_loss(labels, model(x), [2, 2], [7, 7], logits_time_major=False, blank_index=0))
result = tape.gradient(loss, model.trainable_variables)
