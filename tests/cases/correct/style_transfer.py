# A picture is moved towards the Gram matrices of another. Correct code.
# runs: in CI
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
door = keras.Input((8, 8, 3))
a = layers.Conv2D(4, 3, activation="relu")(door)
b = layers.Conv2D(4, 3, activation="relu")(layers.BatchNormalization()(a))
features = keras.Model(door, {"a": a, "b": b})
base, style = tf.random.uniform((2, 1, 8, 8, 3), 0, 255)
picture = tf.Variable(base)
opt = keras.optimizers.SGD(keras.optimizers.schedules.ExponentialDecay(100.0, 100, 0.96))

def gram(x):
    flat = tf.reshape(tf.transpose(x, (2, 0, 1)), (x.shape[-1], -1))
    return flat @ tf.transpose(flat)

@tf.function
def slopes():
    with tf.GradientTape() as tape:
        f = features(tf.concat([base, style, picture], 0))
        loss = 1e-6 * tf.reduce_sum((f["b"][2] - f["b"][0]) ** 2)
        loss += 1e-11 * tf.reduce_sum((gram(f["a"][1]) - gram(f["a"][2])) ** 2)
        loss += 1e-6 * tf.reduce_sum(tf.pow(tf.square(picture[:, 1:, 1:] - picture[:, :-1, 1:]) + tf.square(picture[:, 1:, 1:] - picture[:, 1:, :-1]), 1.25))
    return loss, tape.gradient(loss, picture)

# %% check
for i in range(10):
    loss, grad = slopes()
    opt.apply_gradients([(grad, picture)])
result = picture
