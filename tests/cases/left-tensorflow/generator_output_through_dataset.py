"""Generated samples are batched with tf.data before the discriminator sees them."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
generator = keras.Sequential([keras.Input((2,)), layers.Dense(4)])
judge = keras.Sequential([keras.Input((4,)), layers.Dense(1)])

# %% check
with tf.GradientTape() as tape:
    fakes = generator(tf.random.normal((8, 2)))
    stream = tf.data.Dataset.from_tensor_slices(fakes).batch(4)  # cause: left-tensorflow
    loss = 0.0
    for chunk in stream:
        loss += tf.reduce_mean(tf.nn.softplus(-judge(chunk)))
result = tape.gradient(loss, generator.trainable_variables)
