# A triplet loss meets a positive that is the same as its anchor.
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
embed = keras.Sequential([keras.Input((6,)), layers.Dense(4, use_bias=False)])
opt = keras.optimizers.Adam(1e-2)
A, P, N = (np.random.randn(6, 8, 6).astype("float32") for _ in range(3))
P[3, 2] = A[3, 2]

@tf.function
def train(a, p, n):
    with tf.GradientTape() as tape:
        ea, ep, en = embed(a), embed(p), embed(n)
        near = tf.sqrt(tf.reduce_sum(tf.square(ea - ep), axis=1))  # cause: non-finite
        far = tf.norm(ea - en, axis=1)
        loss = tf.reduce_mean(tf.maximum(near - far + 5.0, 0.0))
    opt.apply_gradients(zip(tape.gradient(loss, embed.trainable_variables), embed.trainable_variables))
    return loss

# %% check
result = [train(*batch) for batch in zip(A, P, N)]
