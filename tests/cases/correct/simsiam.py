# Two views predict each other's stopped projections. Correct code.
# runs: in CI
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
enc = keras.Sequential([keras.Input((6,)), layers.Dense(8, use_bias=False), layers.BatchNormalization(), layers.ReLU(), layers.Dense(8, use_bias=False), layers.BatchNormalization()])
pred = keras.Sequential([keras.Input((8,)), layers.Dense(6, use_bias=False), layers.ReLU(), layers.BatchNormalization(), layers.Dense(8)])
opt, params = keras.optimizers.SGD(0.03, momentum=0.6), enc.trainable_variables + pred.trainable_variables

def gap(p, z):
    return -tf.reduce_mean(tf.reduce_sum(tf.math.l2_normalize(p, 1) * tf.math.l2_normalize(tf.stop_gradient(z), 1), 1))

# %% check
for x in tf.random.normal((8, 16, 6)):
    with tf.GradientTape() as tape:
        z1, z2 = (enc(x + 0.1 * tf.random.normal(x.shape), training=True) for _ in range(2))
        loss = gap(pred(z1, training=True), z2) / 2 + gap(pred(z2, training=True), z1) / 2
    opt.apply_gradients(zip(tape.gradient(loss, params), params))
result = params
