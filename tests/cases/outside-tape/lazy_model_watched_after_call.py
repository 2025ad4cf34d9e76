import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.layers.Dense(2); x = tf.random.normal((4, 3))
# %% check
out = net(x)  # cause: outside-tape
n = len(net.weights)
assert n == 2
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(out ** 2)
result = tape.gradient(loss, net.trainable_variables)
