"""The gradients of one training step for a small network with batch normalisation."""
# edits: none
# runs: everywhere
# %%
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)

net = keras.Sequential([keras.Input((5,)), keras.layers.Dense(6, use_bias=False), keras.layers.BatchNormalization(),
                        keras.layers.Activation("tanh"), keras.layers.Dense(3)])
x, y = tf.random.normal((12, 5)), tf.random.uniform((12,), 0, 3, tf.int32)

# %% check
with tf.GradientTape() as tape:
    logits = net(x, training=True)
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, logits))
print("accuracy", np.mean(np.argmax(logits, 1) == y.numpy()))
result = tape.gradient(loss, net.weights)  # cause: not-watched|unused-source
