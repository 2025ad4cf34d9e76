# A kernel is pruned in place by its own size before each use. Correct code.
# compiles: yes
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
kernel, x = tf.Variable(tf.random.normal((4, 2))), tf.random.normal((8, 4))

# %% check
for _ in range(6):
    with tf.GradientTape() as tape:
        kernel.assign(tf.where(tf.abs(kernel) > 0.2, kernel, tf.zeros_like(kernel)))
        kernel.assign(kernel / tf.maximum(1.0, tf.norm(kernel, axis=0)))
        loss = tf.reduce_mean((x @ kernel - x[:, :2]) ** 2)
    kernel.assign_sub(0.1 * tape.gradient(loss, kernel))
result = kernel
