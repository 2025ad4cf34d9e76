# A heat map is asked for the maps of a second run of the backbone.
# compiles: yes
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
inner = keras.Sequential([keras.Input((8, 8, 1)), layers.Conv2D(4, 3, activation="relu")])
outer = keras.Sequential([inner, layers.GlobalAveragePooling2D(), layers.Dense(3)])
img = np.random.rand(1, 8, 8, 1).astype("float32")

# %% check
with tf.GradientTape() as tape:
    conv_out = inner(img)
    preds = outer(img)
    top = tf.argmax(preds[0])
    class_channel = preds[:, top]
result = tape.gradient(class_channel, conv_out)  # cause: wrong-source
