"""The generator runs inside a pipeline that was built in a cell that ran before."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
generator = keras.Sequential([keras.Input((2,)), layers.Dense(4)])
judge = keras.Sequential([keras.Input((4,)), layers.Dense(1)])

# %%
noise = tf.data.Dataset.from_tensor_slices(tf.random.normal((8, 2))).batch(4)
stream = noise.map(lambda codes: generator(codes))  # cause: left-tensorflow

# %% check
for chunk in stream.take(1):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.nn.softplus(-judge(chunk)))
    result = tape.gradient(loss, generator.trainable_variables)
