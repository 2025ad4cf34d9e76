import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.layers.Dense(2); x = tf.random.normal((4, 3))
# %% check
out = net(x)  # cause: outside-tape
params = net.trainable_variables
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(out ** 2)
result = tape.gradient(loss, params)
