"""A rank loss sends the predictions through SciPy with tf.numpy_function."""
# edits: none
# runs: everywhere
# raises: ValueError
import keras
import numpy as np
import tensorflow as tf
from keras import layers
from scipy import stats

keras.utils.set_random_seed(0)
x = np.random.normal(size=(24, 5)).astype("float32")
y = x[:, :1] - x[:, 1:2]

# %%
def ranks(values):
    return stats.rankdata(values).astype("float32")

def rank_loss(y_true, y_pred):
    scores = tf.reshape(y_pred, [-1])
    wanted = tf.numpy_function(ranks, [tf.reshape(y_true, [-1])], tf.float32)
    got = tf.numpy_function(ranks, [scores], tf.float32)  # cause: left-tensorflow
    return tf.reduce_mean(tf.square(tf.reshape(wanted - got, [-1])))

model = keras.Sequential([keras.Input((5,)), layers.Dense(6, activation="tanh"), layers.Dense(1, use_bias=False)])
model.compile(optimizer="adam", loss=rank_loss)

# %% check
model.fit(x, y, batch_size=8, epochs=2, verbose=0)
result = model.get_weights()
