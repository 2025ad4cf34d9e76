"""Pixels on a 0 to 255 scale are clipped to the unit interval before they are scaled."""
# runs: everywhere
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
canvas = tf.Variable(tf.random.uniform((1, 6, 6, 3), 20.0, 235.0), name="canvas")
features = keras.Sequential([keras.Input((6, 6, 3)), layers.Conv2D(4, 3, activation="tanh")])
style = features(tf.random.uniform((1, 6, 6, 3)))

# %%
def prepare(image):
    image = tf.clip_by_value(image, 0.0, 1.0)  # cause: zero-gradient
    return image / 255.0

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(tf.square(features(prepare(canvas)) - style))
result = tape.gradient(loss, canvas)
