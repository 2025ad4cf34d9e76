# edits: none
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1, use_bias=False)]); theta = tf.ones(2)
# %% check
with tf.GradientTape() as tape:
    tape.watch(theta)
    for v in net.trainable_variables:
        v.assign(tf.reshape(theta, v.shape))  # cause: state-write
    loss = net(tf.ones((1, 2))) ** 2
result = tape.gradient(loss, theta)
