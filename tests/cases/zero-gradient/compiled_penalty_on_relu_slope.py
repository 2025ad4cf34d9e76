# A compiled step penalises a curvature that ReLU makes zero, across several lines.
# %%
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
x = tf.linspace(-1.0, 1.0, 9)[:, None]
w1, w2 = tf.Variable(tf.random.normal((1, 6))), tf.Variable(tf.random.normal((6, 1)))

@tf.function
def step():
    with tf.GradientTape() as tape:
        with tf.GradientTape() as t2:
            t2.watch(x)
            with tf.GradientTape() as t1:
                t1.watch(x)
                u = tf.matmul(
                    tf.nn.relu(x @ w1 + 0.1),  # cause: zero-gradient
                    w2,
                )
            du = t1.gradient(u, x)
        loss = tf.reduce_mean((t2.gradient(du, x) - 1.0) ** 2)
    return tape.gradient(loss, [w1, w2])

# %% check
result = [step() for _ in range(3)]
