# Each batch uses one expert, in its own trace, and asks for zeros. Correct code.
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
experts = [layers.Dense(1) for _ in range(3)]
x = tf.random.normal((4, 2))
params = [w.value for e in experts if e(x) is not None for w in e.trainable_variables]
opt = keras.optimizers.SGD(0.1)

@tf.function
def step(k):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((experts[k](x) - 1) ** 2)
    opt.apply_gradients(zip(tape.gradient(loss, params, unconnected_gradients=tf.UnconnectedGradients.ZERO), params))

# %% check
for k in [0, 1, 2, 1, 0, 2, 1]:
    step(k)
result = params
