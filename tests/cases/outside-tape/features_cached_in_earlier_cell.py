"""Fine-tuning unfreezes the backbone but still trains on the features that an earlier cell cached."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
backbone = keras.Sequential([keras.Input((6,)), layers.Dense(4, activation="tanh")])
head = keras.Sequential([keras.Input((4,)), layers.Dense(2)])
x, y = tf.random.normal((8, 6)), tf.constant([0, 1] * 4)

# %%
features = backbone(x)  # cause: outside-tape

# %%
print(features.shape)

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, head(features)))
result = tape.gradient(loss, backbone.trainable_variables + head.trainable_variables)
