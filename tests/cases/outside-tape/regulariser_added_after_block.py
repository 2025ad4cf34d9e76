import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, kernel_regularizer="l2")])
x, y = tf.random.normal((6, 3)), tf.random.normal((6, 1)); mean = keras.metrics.Mean()
# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean((net(x) - y) ** 2)

mean.update_state(loss)
# weight decay
loss += sum(net.losses)  # cause: outside-tape
loss = loss / 2
result = tape.gradient(loss, net.trainable_variables)
