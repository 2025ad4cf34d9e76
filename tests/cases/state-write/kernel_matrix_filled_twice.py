import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
pts = tf.Variable(tf.random.normal((3, 2)))
# %% check
with tf.GradientTape() as tape:
    K = tf.Variable(np.zeros((3, 3)), dtype=tf.float32)
    for i in range(3):
        for j in range(3):
            K[i, j].assign(tf.exp(-tf.reduce_sum((pts[i] - pts[j]) ** 2)))  # cause: state-write
    loss = tf.reduce_sum(K)
print(K.numpy())
result = tape.gradient(loss, pts)
