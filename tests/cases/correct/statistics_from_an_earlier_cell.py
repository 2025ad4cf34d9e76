# Data is scaled in earlier cells, and a trial prediction is only printed. Correct code.
# %%
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((2,)), keras.layers.Dense(3, "tanh"), keras.layers.Dense(1)])
x = np.random.rand(8, 2).astype("float32")

# %%
y = net(x)
print(y.shape, float(tf.reduce_mean(y)))

# %%
x = (x - x.mean(0)) / x.std(0)
y = tf.constant(x.sum(1, keepdims=True))
noise = tf.random.normal(net(x).shape) * 0.01

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean((net(x) - y - noise) ** 2)
result = tape.gradient(loss, net.trainable_variables)
