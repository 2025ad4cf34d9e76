import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(4)])
x, labels = tf.random.normal((5, 3)), np.array([0, 1, 2, 3, 0])
def xent(scores, labels):
    z = scores.numpy()  # cause: left-tensorflow
    z -= z.max(axis=1, keepdims=True)
    p = np.exp(z) / np.exp(z).sum(1, keepdims=True)
    print("accuracy", (p.argmax(1) == labels).mean())
    return tf.constant(-np.log(p[np.arange(len(labels)), labels]).mean())
# %% check
with tf.GradientTape() as tape:
    loss = xent(net(x), labels)
result = tape.gradient(loss, net.trainable_variables)
