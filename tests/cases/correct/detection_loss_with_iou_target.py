"""The objectness target is the overlap of the predicted box, stopped."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((3,)), layers.Dense(3, "sigmoid")])
x, box = tf.random.normal((8, 3)), tf.random.uniform((8, 2))

# %% check
with tf.GradientTape() as tape:
    out = model(x)
    overlap = tf.reduce_prod(tf.minimum(out[:, :2], box), 1) / tf.reduce_prod(tf.maximum(out[:, :2], box), 1)
    ignore = tf.cast(overlap < 0.5, tf.float32)
    count = tf.maximum(tf.reduce_sum(ignore), 1.0)
    loss = tf.reduce_sum((out[:, :2] - box) ** 2) + tf.reduce_sum(ignore * (out[:, 2] - tf.stop_gradient(overlap)) ** 2) / count
result = tape.gradient(loss, model.trainable_variables)
