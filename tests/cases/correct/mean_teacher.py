"""A teacher is an average of its student, and is updated before each forward pass."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
student, teacher = (keras.Sequential([keras.Input((4,)), layers.Dense(3)]) for _ in range(2))
x, y = tf.random.normal((8, 4)), tf.random.normal((8, 3))
optimizer = keras.optimizers.SGD(0.1)

# %% check
for _ in range(3):
    for slow, fast in zip(teacher.weights, student.weights):
        slow.assign(0.9 * slow + 0.1 * fast)
    with tf.GradientTape() as tape:
        guess = student(x)
        loss = tf.reduce_mean(tf.square(guess - y)) + tf.reduce_mean(tf.square(guess - teacher(x)))
    optimizer.apply(tape.gradient(loss, student.trainable_variables), student.trainable_variables)
result = student.get_weights()
