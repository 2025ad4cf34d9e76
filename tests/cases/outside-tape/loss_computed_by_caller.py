# edits: none
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
x, y = tf.random.normal((6, 3)), tf.random.normal((6, 1))
def grads_of(loss):
    with tf.GradientTape() as tape:
        value = loss * 1.0
    return tape.gradient(value, net.trainable_variables)
# %% check
guess = net(x)  # cause: outside-tape
error = tf.reduce_mean((guess - y) ** 2)
result = grads_of(error)
