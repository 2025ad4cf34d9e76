"""A set loss matches predictions to objects with SciPy, and then gathers by the indices."""

import keras
import tensorflow as tf
from keras import layers
from scipy import optimize

keras.utils.set_random_seed(0)
detector = keras.Sequential([keras.Input((4,)), layers.Dense(8)])
scene, objects = tf.random.normal((1, 4)), tf.random.normal((3, 2))

# %% check
with tf.GradientTape() as tape:
    boxes = tf.reshape(detector(scene), (4, 2))
    cost = tf.reduce_sum(tf.abs(boxes[:, None] - objects[None]), axis=-1)
    rows, columns = optimize.linear_sum_assignment(cost.numpy())
    loss = tf.reduce_sum(tf.square(tf.gather(boxes, rows) - tf.gather(objects, columns)))
result = tape.gradient(loss, detector.trainable_variables)
