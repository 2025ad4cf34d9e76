"""A Dice loss thresholds the predicted mask."""
# raises: ValueError

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
segmenter = keras.Sequential([keras.Input((6, 6, 1)), layers.Conv2D(1, 3, padding="same", activation="sigmoid")])
scans = tf.random.normal((2, 6, 6, 1))
masks = tf.cast(scans > 0.3, tf.float32)
optimizer = keras.optimizers.Adam()

# %%
class Dice(keras.losses.Loss):
    def call(self, y_true, y_pred):
        hard = tf.cast(y_pred > 0.5, tf.float32)  # cause: no-gradient-op
        overlap = tf.reduce_sum(hard * y_true)
        return 1.0 - 2.0 * overlap / (tf.reduce_sum(hard) + tf.reduce_sum(y_true))

# %% check
with tf.GradientTape() as tape:
    loss = Dice()(masks, segmenter(scans))
result = tape.gradient(loss, segmenter.trainable_variables)
optimizer.apply_gradients(zip(result, segmenter.trainable_variables))
