import math
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(1.0)
def step(x):
    loss = 0
    for v in x:
        loss += math.exp(float(w) * v) / len(x)  # cause: left-tensorflow
    return tf.constant(loss)
# %% check
with tf.GradientTape() as tape:
    loss = step([0.1, 0.2])
result = tape.gradient(loss, w)
