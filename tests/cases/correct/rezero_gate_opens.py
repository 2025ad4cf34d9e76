"""A gate that starts at zero starves its branch for one step."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
gate, block = tf.Variable(0.0), keras.Sequential([keras.Input((3,)), layers.Dense(3, "tanh")])
weights, optimizer, x = [gate, *block.trainable_variables], keras.optimizers.SGD(0.1), tf.random.normal((8, 3))
@tf.function(jit_compile=True)
def step():
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((x + gate * block(x) - 1) ** 2)
    for weight, gradient in zip(weights, tape.gradient(loss, weights)):
        weight.assign_sub(0.1 * gradient)

# %% check
for _ in range(3):
    step()
result = [each.numpy() for each in weights]
