import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2, activation="softmax")]); fn = keras.losses.SparseCategoricalCrossentropy()
def loss_of(model, x, y):
    p = model(x)
    p = np.clip(p, 1e-7, 1 - 1e-7)  # cause: left-tensorflow
    return fn(y_true=y, y_pred=p)
# %% check
with tf.GradientTape() as t:
    loss = loss_of(net, tf.ones((2, 3)), np.array([0, 1]))
result = t.gradient(loss, net.trainable_variables)
