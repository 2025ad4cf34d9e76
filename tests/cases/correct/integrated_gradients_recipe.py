# Gradients are averaged along a line from a black picture. Correct code.
# runs: in CI
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
clf = keras.Sequential([keras.Input((6, 6, 1)), layers.Conv2D(4, 3, activation="relu"), layers.Dropout(0.3), layers.Flatten(), layers.Dense(3, "softmax")])
img = np.random.rand(6, 6, 1).astype("float32")

def slope(pictures, k):
    images = tf.cast(pictures, tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(images)
        top = clf(images)[:, k]
    return tape.gradient(top, images)

# %% check
k = int(np.argmax(clf(img[None])))
along = tf.convert_to_tensor([slope((i / 12 * img)[None], k)[0] for i in range(13)])
result = img * tf.reduce_mean((along[:-1] + along[1:]) / 2, 0)
