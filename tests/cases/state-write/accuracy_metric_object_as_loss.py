"""AUC is used as the loss."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model, auc = keras.Sequential([keras.Input((2,)), layers.Dense(1, "sigmoid")]), keras.metrics.AUC(num_thresholds=5)
x, y = tf.random.normal((6, 2)), tf.constant([[0.0], [1.0]] * 3)

# %% check
with tf.GradientTape() as tape:
    loss = 1 - auc(y, model(x))  # cause: state-write|no-gradient-op
result = tape.gradient(loss, model.trainable_variables)
