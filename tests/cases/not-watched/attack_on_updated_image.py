# An attack watches the first image, and goes on with a changed one.
# compiles: yes
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
victim = keras.Sequential([keras.Input((5,)), layers.Dense(3)])
image, label = tf.random.normal((1, 5)), tf.constant([1])

# %% check
result = []
for restart in range(3):
    adv = image + tf.random.uniform(image.shape, -0.01, 0.01)
    with tf.GradientTape() as tape:
        tape.watch(image)
        wrong = keras.losses.sparse_categorical_crossentropy(label, victim(adv), from_logits=True)
    slope = tape.gradient(wrong, adv)  # cause: not-watched
    result.append(slope)
