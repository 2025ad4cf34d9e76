"""Sixteen sigmoid layers leave almost no gradient for the first one."""
# runs: everywhere
# compiles: yes
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
x, y = tf.random.normal((16, 8)), tf.random.normal((16, 1))

# %%
model = keras.Sequential([keras.Input((8,))])
for depth in range(16):
    model.add(layers.Dense(8, activation="sigmoid"))
model.add(layers.Dense(1))

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(model(x) - y))
result = tape.gradient(loss, model.trainable_variables)  # cause: vanishing
