import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)]); x = np.ones((2, 3), "float32")
# %% check
with tf.GradientTape() as tape:
    out = net.predict(x, verbose=0)  # cause: left-tensorflow
    loss = keras.losses.MeanSquaredError()(tf.zeros((2, 2)), out)
result = tape.gradient(loss, net.trainable_variables)
first = out[0].tolist(); biggest = out.max(); table = {"n": out.shape[0], "m": float(out.mean())}
print(first, biggest, table, out.round(2))
