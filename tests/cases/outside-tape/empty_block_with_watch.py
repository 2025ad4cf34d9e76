import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
x = tf.random.normal((6, 3))
# %% check
out = net(x)  # cause: outside-tape
with tf.GradientTape() as tape:
    tape.watch(x)
result = tape.gradient(out, x)
