"""A compiled step takes generated samples from an iterator that a cell before it opened."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
generator = keras.Sequential([keras.Input((2,)), layers.Dense(4)])
judge = keras.Sequential([keras.Input((4,)), layers.Dense(1)])

# %%
fakes = generator(tf.random.normal((8, 2)))  # cause: outside-tape
stream = tf.data.Dataset.from_tensors((fakes, tf.ones(8)))  # cause: left-tensorflow
batches = iter(stream.repeat())

# %% check
@tf.function
def step(it):
    chunk, wanted = next(it)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((judge(chunk)[:, 0] - wanted) ** 2)
    return tape.gradient(loss, generator.trainable_variables)


for _ in range(3):
    result = step(batches)
