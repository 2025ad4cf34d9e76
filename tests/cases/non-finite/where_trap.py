"""A compressive activation takes a fractional power in the branch that tf.where does not select."""
# runs: everywhere
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
first, second = layers.Dense(6), layers.Dense(1)
x, y = 2.0 * tf.random.normal((8, 4)), tf.random.normal((8, 1))

# %%
def compress(h):
    tail = h ** 0.3  # cause: non-finite
    return tf.where(h > 1.0, tail, h)

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(second(compress(first(x))) - y))
print("loss", loss.numpy())
result = tape.gradient(loss, first.trainable_variables + second.trainable_variables)
