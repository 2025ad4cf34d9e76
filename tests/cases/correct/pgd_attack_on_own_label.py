"""A projected attack rebinds its image each step, against the label that the model first gave."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((6,)), layers.Dense(5, activation="tanh"), layers.Dense(3)])
image = tf.random.uniform((2, 6))

# %% check
label = tf.argmax(model(image), axis=1)
attacked = image
for step in range(4):
    with tf.GradientTape() as tape:
        tape.watch(attacked)
        loss = tf.nn.sparse_softmax_cross_entropy_with_logits(label, model(attacked))
    result = tape.gradient(loss, attacked)
    attacked = tf.clip_by_value(attacked + 0.02 * tf.sign(result), image - 0.05, image + 0.05)
