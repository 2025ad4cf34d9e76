"""Custom gradients supply the slopes for a SciPy function and for rounding."""
# runs: everywhere
import keras
import tensorflow as tf
from keras import layers
from scipy import special

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((4,)), layers.Dense(3)])
x, y = tf.random.normal((8, 4)), tf.random.normal((8, 3))

# %%
@tf.custom_gradient
def bessel(h):
    values = h.numpy()
    def backward(upstream):
        return -upstream * special.j1(values)
    return tf.constant(special.j0(values)), backward

@tf.custom_gradient
def snap(h, levels):
    return tf.round(h * levels) / levels, lambda upstream: (upstream, None)

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(snap(bessel(model(x)), tf.constant(16.0)) - y))
result = tape.gradient(loss, model.trainable_variables)
