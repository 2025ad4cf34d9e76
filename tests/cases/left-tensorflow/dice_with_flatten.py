import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(4, activation="sigmoid")])
x, mask = tf.random.normal((5, 3)), (np.random.rand(5, 4) > 0.5).astype(int)
def dice(y_true, y_pred, smooth=1):
    a = y_true.flatten()
    b = np.array(y_pred).flatten()  # cause: left-tensorflow
    return 1 - (2. * np.sum(a * b) + smooth) / (np.sum(a) + np.sum(b) + smooth)
# %% check
with tf.GradientTape() as tape:
    loss = tf.convert_to_tensor(dice(mask, net(x)))
result = tape.gradient(loss, net.trainable_variables)
