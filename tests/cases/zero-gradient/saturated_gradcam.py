"""A class activation map differentiates a softmax that is completely saturated."""
# runs: everywhere
# compiles: yes
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
body = keras.Sequential([keras.Input((6, 6, 3)), layers.Conv2D(4, 3, activation="relu")])
top = keras.Sequential([keras.Input((4, 4, 4)), layers.Flatten(), layers.Dense(3, kernel_initializer=keras.initializers.RandomNormal(stddev=1.0))])
photo = tf.random.uniform((1, 6, 6, 3), 0.0, 255.0)

# %% check
with tf.GradientTape() as tape:
    maps = body(photo)
    logits = top(maps)
    scores = tf.nn.softmax(logits)  # cause: zero-gradient
    best = scores[0, int(tf.argmax(scores[0]))]
result = tape.gradient(best, maps)
