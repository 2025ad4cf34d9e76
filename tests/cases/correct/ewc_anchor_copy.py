"""Elastic weight consolidation pulls the weights toward a copy, weighted by squared gradients."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((3,)), layers.Dense(4, activation="tanh"), layers.Dense(1)])
optimizer = keras.optimizers.SGD(0.05)
x, old_y, new_y = tf.random.normal((8, 3)), tf.random.normal((8, 1)), tf.random.normal((8, 1))
weights = model.trainable_variables

# %% check
with tf.GradientTape() as tape:
    old_loss = tf.reduce_mean(tf.square(model(x) - old_y))
fisher = [tf.square(g) for g in tape.gradient(old_loss, weights)]
anchors = [tf.identity(w) for w in weights]
for step in range(3):
    with tf.GradientTape() as tape:
        pull = tf.add_n([tf.reduce_sum(f * tf.square(w - a)) for f, w, a in zip(fisher, weights, anchors)])
        loss = tf.reduce_mean(tf.square(model(x) - new_y)) + pull
    result = tape.gradient(loss, weights)
    optimizer.apply_gradients(zip(result, weights))
