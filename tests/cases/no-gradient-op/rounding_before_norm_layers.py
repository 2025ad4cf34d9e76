# Features are rounded between layers that keep statistics, in a compiled step.
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
front = keras.Sequential([keras.Input((4, 4, 1)), layers.Conv2D(2, 3), layers.BatchNormalization(), layers.ReLU(6.0)])
back = keras.Sequential([keras.Input((2, 2, 2)), layers.GroupNormalization(2), layers.Flatten(), layers.Dense(3), layers.BatchNormalization()])
meter = keras.metrics.Mean()

@tf.function
def step(x, y):
    with tf.GradientTape() as tape:
        h = front(x, training=True)
        meter.update_state(tf.reduce_mean(h))
        q = tf.cast(tf.cast(h * 16, tf.int32), tf.float32) / 16  # cause: no-gradient-op
        logits = back(q, training=True)
        loss = tf.reduce_mean(tf.reduce_logsumexp(logits, 1) - tf.gather(logits, y, batch_dims=1))
    return tape.gradient(loss, front.trainable_variables + back.trainable_variables)

# %% check
result = step(tf.random.normal((6, 4, 4, 1)), tf.constant([0, 1, 2, 0, 1, 2]))
