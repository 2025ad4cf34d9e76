"""An XLA-compiled step rounds the latent code, which cuts off the encoder."""
# runs: everywhere
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
encoder = keras.Sequential([keras.Input((6,)), layers.Dense(3)])
decoder = keras.Sequential([keras.Input((3,)), layers.Dense(6)])
weights = encoder.trainable_variables + decoder.trainable_variables
signal = tf.random.normal((8, 6))

# %%
def quantise(code, step=0.25):
    return tf.round(code / step) * step  # cause: no-gradient-op

@tf.function(jit_compile=True)
def gradients(batch):
    with tf.GradientTape() as tape:
        rebuilt = decoder(quantise(encoder(batch)))
        loss = tf.reduce_mean(tf.square(rebuilt - batch))
    return tape.gradient(loss, weights)

# %% check
result = gradients(signal)
