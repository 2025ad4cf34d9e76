import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((1,)), keras.layers.Dense(3, "tanh"), keras.layers.Dense(1, use_bias=False)]); x = tf.random.normal((4, 1))
# %% check
with tf.GradientTape() as t1:
    t1.watch(x)
    u = net(x)  # cause: outside-tape
with tf.GradientTape() as t2:
    ux = t1.gradient(u, x)
    loss = tf.reduce_mean((ux - u) ** 2)
result = t2.gradient(loss, net.trainable_variables)
