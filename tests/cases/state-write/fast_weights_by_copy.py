# A meta-learner adapts a copy of its model, and differentiates the copy's loss.
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
def build():
    return keras.Sequential([keras.Input((1,)), layers.Dense(6, "tanh"), layers.Dense(1)])

meta = build()
xs = tf.random.uniform((10, 1), -2, 2)

# %% check
with tf.GradientTape() as outer:
    with tf.GradientTape() as inner:
        before = tf.reduce_mean((meta(xs) - tf.sin(xs)) ** 2)
    slopes = inner.gradient(before, meta.trainable_variables)
    learner = build()
    k = 0
    for j in range(len(learner.layers)):
        learner.layers[j].kernel.assign(meta.layers[j].kernel - 0.1 * slopes[k])  # cause: state-write
        learner.layers[j].bias.assign(meta.layers[j].bias - 0.1 * slopes[k + 1])  # cause: state-write
        k += 2
    after = tf.reduce_mean((learner(xs) - tf.sin(xs)) ** 2)
result = outer.gradient(after, meta.trainable_variables)
