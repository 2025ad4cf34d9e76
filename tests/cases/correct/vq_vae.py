"""A vector quantiser uses argmin, a straight-through estimator and two deliberate stop_gradients."""
# runs: everywhere
# compiles: yes
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
encoder = keras.Sequential([keras.Input((6,)), layers.Dense(3)])
decoder = keras.Sequential([keras.Input((3,)), layers.Dense(6)])
codebook = tf.Variable(tf.random.normal((5, 3)), name="codebook")
x = tf.random.normal((12, 6))

# %%
def quantise(z):
    distance = tf.reduce_sum(tf.square(z[:, None] - codebook[None]), axis=-1)
    nearest = tf.one_hot(tf.argmin(distance, axis=1), 5) @ codebook
    pull = tf.reduce_mean(tf.square(tf.stop_gradient(z) - nearest))
    commit = tf.reduce_mean(tf.square(z - tf.stop_gradient(nearest)))
    return z + tf.stop_gradient(nearest - z), pull + 0.25 * commit

# %% check
with tf.GradientTape() as tape:
    code, extra = quantise(encoder(x))
    loss = tf.reduce_mean(tf.square(decoder(code) - x)) + extra
result = tape.gradient(loss, encoder.trainable_variables + decoder.trainable_variables + [codebook])
