"""A low-rank adapter starts with one factor at zero, so the other has a zero gradient on the first step only."""
# runs: everywhere
# compiles: yes
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
base = tf.constant(np.random.normal(size=(5, 4)), tf.float32)
down = tf.Variable(tf.random.normal((5, 2), stddev=0.5), name="down")
up = tf.Variable(tf.zeros((2, 4)), name="up")
optimizer = keras.optimizers.SGD(0.1)
x, y = tf.random.normal((12, 5)), tf.random.normal((12, 4))

# %% check
for step in range(4):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(x @ base + x @ down @ up - y))
    grads = tape.gradient(loss, [down, up])
    optimizer.apply_gradients(zip(grads, [down, up]))
result = grads
