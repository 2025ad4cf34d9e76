import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
# %% check
img = tf.Variable(tf.ones((2,)))
batch = tf.expand_dims(img, 0)  # cause: outside-tape
batch = batch / 2
label = 1
with tf.GradientTape() as tape:
    y = net(batch)[0] - label
result = tape.gradient(y, img)
