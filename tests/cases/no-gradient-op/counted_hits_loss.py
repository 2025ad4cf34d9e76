# A binary classifier is trained on the share of its predictions that are wrong.
# never says: straight through
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((5,)), layers.Dense(6, "tanh"), layers.Dense(1, "sigmoid")])
rows = np.random.randn(40, 5).astype("float32")
truth = (rows[:, :1] > 0).astype("float32")

class Trainer:
    def miss_rate(self, wanted, got):
        hits = tf.math.count_nonzero(tf.math.equal(tf.round(got), wanted))  # cause: no-gradient-op
        misses = got.shape[0] - hits
        return tf.cast(misses, tf.float32) / len(wanted)

    def step(self, xb, yb):
        with tf.GradientTape() as t:
            keep = xb[:, 1] > -1
            value = self.miss_rate(yb[keep], tf.boolean_mask(net(xb, training=True), keep))
        return t.gradient(value, net.trainable_weights)

# %% check
result = Trainer().step(rows, truth)
