"""A library function made a dataset of generated samples in a cell that ran before."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
generator = keras.Sequential([keras.Input((2,)), layers.Dense(4)])
judge = keras.Sequential([keras.Input((4,)), layers.Dense(1)])

# %%
fakes = generator(tf.random.normal((8, 2)))  # cause: outside-tape
stream = keras.utils.timeseries_dataset_from_array(fakes, None, 2)  # cause: left-tensorflow

# %% check
with tf.GradientTape() as tape:
    loss = 0.0
    for chunk in stream:
        loss += tf.reduce_mean(tf.nn.softplus(-judge(chunk[:, -1])))
result = tape.gradient(loss, generator.trainable_variables)
