"""Sharpness-aware minimisation nudges the weights by their gradient between two tapes."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((3,)), layers.Dense(4, activation="tanh"), layers.Dense(1)])
x, y = tf.random.normal((8, 3)), tf.random.normal((8, 1))

# %%
def gradients():
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(x) - y))
    return tape.gradient(loss, model.trainable_variables)

# %% check
nudges, _ = tf.clip_by_global_norm(gradients(), 0.05)
for weight, nudge in zip(model.trainable_variables, nudges):
    weight.assign_add(nudge)
result = gradients()
for weight, nudge, grad in zip(model.trainable_variables, nudges, result):
    weight.assign_sub(nudge + 0.1 * grad)
