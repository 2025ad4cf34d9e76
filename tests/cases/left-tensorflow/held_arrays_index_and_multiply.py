import numpy as np
import tensorflow as tf

def load(values):
    return np.array(values)
basis, picks = load(np.arange(18.0).reshape(2, 3, 3) / 9), load([1, 0, 1])
w = tf.Variable([[0.2, 1.0, -0.5], [0.7, 0.1, 0.4]])
# %% check
with tf.GradientTape() as tape:
    scores = np.dot((w * 2).numpy(), basis)[:, picks]  # cause: left-tensorflow
    loss = tf.reduce_sum(tf.square(scores.clip(min=0.5)))
result = tape.gradient(loss, w)
