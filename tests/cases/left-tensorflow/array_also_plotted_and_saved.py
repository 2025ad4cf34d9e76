import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([1.0, 2.0])
# %% check
log = []
with tf.GradientTape() as tape:
    a = (w * 2).numpy()  # cause: left-tensorflow
    loss = tf.reduce_sum(np.square(a))
log.append(a.tolist())
import json; text = json.dumps(log)
result = tape.gradient(loss, w)
