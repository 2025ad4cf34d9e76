# Each step climbs, takes a second gradient there, climbs back and descends. Correct code.
# runs: in CI
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((4,)), layers.Dense(8, "relu"), layers.Dense(3, "softmax")])
opt, ce = keras.optimizers.Adam(0.01), keras.losses.SparseCategoricalCrossentropy()
x = tf.random.normal((32, 4))
y = tf.argmax(x[:, :3], 1)

def step():
    params = net.trainable_variables
    with tf.GradientTape() as tape:
        loss = ce(y, net(x))
    first = tape.gradient(loss, params)
    climbs = [0.05 * g / (tf.linalg.global_norm(first) + 1e-12) for g in first]
    for p, e in zip(params, climbs):
        p.assign_add(e)
    with tf.GradientTape() as tape:
        loss = ce(y, net(x))
    second = tape.gradient(loss, params)
    for p, e in zip(params, climbs):
        p.assign_sub(e)
    opt.apply_gradients(zip(second, params))

# %% check
compiled = tf.function(step)
for _ in range(6):
    step()
    compiled()
result = net.get_weights()
