import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2, use_bias=False)]); a, b = tf.random.normal((2, 2, 3))
# %% check
ea = net(a)  # cause: outside-tape
eb = net(b)  # cause: outside-tape
with tf.GradientTape() as tape:
    loss = tf.reduce_sum((ea - eb) ** 2)
result = tape.gradient(loss, net.trainable_variables)
