"""A self-supervised loss detaches both views instead of one."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
encoder = keras.Sequential([keras.Input((5,)), layers.Dense(4)])
predictor = keras.Sequential([keras.Input((4,)), layers.Dense(4)])
x = tf.random.normal((6, 5))

# %%
def embed(view):
    return keras.ops.stop_gradient(encoder(view))  # cause: stop-gradient

# %% check
with tf.GradientTape() as tape:
    first, second = embed(x), embed(x + 0.1 * tf.random.normal((6, 5)))
    loss = tf.reduce_mean(keras.losses.cosine_similarity(second, predictor(first)))
result = tape.gradient(loss, encoder.trainable_variables + predictor.trainable_variables)
