import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.layers.Dense(2); x = tf.ones((1, 2))
# %% check
with tf.GradientTape() as tape:
    for i in range(2):
        x = tf.tanh(x)
    y = x * x
result = tape.gradient(y, x)  # cause: not-watched
