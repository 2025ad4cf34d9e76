# The entropy of labels with zeros in them is added to the loss, under `fit`.
# never says: learning rate
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((3,)), layers.Dense(3, "softmax")])

def kl(truth, guess):
    own = truth * tf.math.log(truth)  # cause: non-finite
    return tf.reduce_sum(own - truth * tf.math.log(guess), -1)

net.compile("sgd", kl)

# %% check
net.fit(np.random.randn(12, 3), np.eye(3)[np.arange(12) % 3], batch_size=4, verbose=0)
result = net.get_weights()
