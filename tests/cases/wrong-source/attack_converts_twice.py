"""An attack converts its NumPy image to a tensor twice, and watches the one that the model never sees."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((6,)), layers.Dense(3)])
image = np.random.rand(1, 6).astype("float32")

# %% check
watched = tf.convert_to_tensor(image)
with tf.GradientTape() as tape:
    tape.watch(watched)
    loss = keras.losses.sparse_categorical_crossentropy(tf.constant([1]), model(tf.convert_to_tensor(image)), from_logits=True)
result = tape.gradient(loss, watched)  # cause: wrong-source|unused-source
