# A hand-written loss names its parameters in the wrong order.
# %%
import numpy as np
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

keras.utils.set_random_seed(0)


def entropy(output, labels):
    return -tf.reduce_sum(labels * tf.math.log(output + 1e-7), -1)  # cause: swapped-arguments


net = keras.Sequential([layers.Dense(3, "softmax", input_shape=(4,))])
net.compile("adam", entropy)
X = np.random.randn(32, 4).astype("float32")

# %% check
net.fit(X, np.eye(3, dtype="float32")[X[:, :3].argmax(1)], epochs=2, verbose=0)
result = net.get_weights()
