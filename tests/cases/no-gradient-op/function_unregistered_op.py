"""A traced step augments the generated image with an op that has no registered gradient."""
# runs: everywhere
# raises: StagingError
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
painter = keras.Sequential([keras.Input((4, 4, 3)), layers.Conv2D(3, 1, activation="sigmoid")])
photos = tf.random.uniform((2, 4, 4, 3))

# %%
def jitter(images):
    images = tf.image.flip_left_right(images)
    return tf.image.adjust_hue(images, 0.05)  # cause: no-gradient-op

@tf.function
def gradients(batch):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(jitter(painter(batch)) - batch))
    return tape.gradient(loss, painter.trainable_variables)

# %% check
result = gradients(photos)
