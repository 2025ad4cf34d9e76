"""The model's regularisation losses were summed once, in the set-up cell."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((4,)), layers.Dense(3, kernel_regularizer=keras.regularizers.L2(0.1))])
x, y = tf.random.normal((8, 4)), tf.random.normal((8, 3))

# %%
penalty = tf.add_n(model.losses)  # cause: outside-tape

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(model(x) - y)) + penalty
result = tape.gradient(loss, model.trainable_variables)
