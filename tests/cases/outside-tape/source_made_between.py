# edits: none
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
# %% check
x = tf.random.normal((3, 2))
noisy = x + tf.random.normal((3, 2))  # cause: outside-tape
with tf.GradientTape() as tape:
    tape.watch([x, noisy])
    y = net(noisy)
result = tape.gradient(y, x)
