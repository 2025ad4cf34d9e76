# A hand-written Huber loss squeezes the prediction, under tf_keras's fit with a last short batch.
# %%
import numpy as np
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

keras.utils.set_random_seed(0)


def huber(t, p):
    gap = t - tf.squeeze(p)  # cause: loss-broadcast
    return tf.reduce_mean(tf.where(tf.abs(gap) < 1, 0.5 * gap**2, tf.abs(gap) - 0.5))


m = keras.Sequential([layers.Dense(6, "tanh", input_shape=(3,)), layers.Dense(1)])
m.compile("adam", huber)
X = np.random.randn(40, 3).astype("float32")

# %% check
m.fit(X, X[:, :1], batch_size=16, epochs=2, verbose=0)
result = m.get_weights()
