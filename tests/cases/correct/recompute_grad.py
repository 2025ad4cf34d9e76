"""Checkpointed blocks run their forward pass unrecorded and repeat it on the way back."""
# runs: everywhere
# compiles: yes
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
blocks = [keras.Sequential([keras.Input((5,)), layers.Dense(5, activation="tanh")]) for _ in range(3)]
weights = [w for block in blocks for w in block.trainable_variables]
x, y = tf.random.normal((8, 5)), tf.random.normal((8, 5))

# %%
def checkpointed(block):
    return tf.recompute_grad(lambda h: h + block(h))

# %% check
with tf.GradientTape() as tape:
    h = x
    for block in blocks:
        h = checkpointed(block)(h)
    loss = tf.reduce_mean(tf.square(h - y))
result = tape.gradient(loss, weights)
