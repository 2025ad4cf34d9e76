import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([-1.0, 0.3, 2.0])
# %% check
with tf.GradientTape() as tape:
    e = (w - 0.1).numpy()  # cause: left-tensorflow
    h = np.where(np.abs(e) < 1, 0.5 * e ** 2, np.abs(e) - 0.5)
    loss = tf.convert_to_tensor(h.sum() / e.size)
result = tape.gradient(loss, w)
