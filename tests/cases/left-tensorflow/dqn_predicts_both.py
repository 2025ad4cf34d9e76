import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
q = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
s, s2, a, r = tf.random.normal((4, 3)), tf.random.normal((4, 3)), [0, 1, 1, 0], np.ones(4, "float32")
# %% check
with tf.GradientTape() as tape:
    goal = r + 0.9 * q.predict(s2, verbose=0).max(axis=1)  # allow: left-tensorflow
    now = q.predict(s, verbose=0)  # cause: left-tensorflow
    loss = tf.reduce_mean((tf.reduce_sum(now * tf.one_hot(a, 2), 1) - goal) ** 2)
result = tape.gradient(loss, q.trainable_variables)
