"""A root in the unselected branch of tf.where gives NaN under XLA, though not when run eagerly."""
# runs: always
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((4,)), layers.Dense(3)])
x, y = tf.random.normal((8, 4)), tf.random.normal((8, 3))

# %%
def rectified_root(h):
    root = tf.sqrt(h)  # cause: non-finite
    return tf.where(h > 0.0, root, 0.1 * h)

@tf.function(jit_compile=True)
def gradients(batch):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(rectified_root(model(batch)) - y))
    return tape.gradient(loss, model.trainable_variables)

# %% check
result = gradients(x)
