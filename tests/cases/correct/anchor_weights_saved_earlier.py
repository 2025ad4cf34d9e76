# A penalty holds weights near their earlier values. Correct code.
# %%
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
x, y = np.random.rand(4, 2).astype("float32"), np.ones((4, 1), "float32")

# %%
anchors = [tf.identity(w) for w in net.trainable_variables]
before = net(x)
before_np = net.predict(x, verbose=0)

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((net(x) - y) ** 2) + tf.reduce_mean((net(x) - before) ** 2)
        loss += tf.add_n([tf.reduce_sum((w - a) ** 2) for w, a in zip(net.trainable_variables, anchors)])
    for w, g in zip(net.trainable_variables, tape.gradient(loss, net.trainable_variables)):
        w.assign_sub(0.1 * g)
result = net.trainable_variables
