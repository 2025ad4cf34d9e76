import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
raw = tf.Variable(0.2); sigma = tf.nn.softplus(raw)  # cause: outside-tape
def nll(x):
    return tf.reduce_mean(x ** 2 / sigma ** 2 + tf.math.log(sigma))
def step(x):
    with tf.GradientTape() as tape:
        loss = nll(x)
    return tape.gradient(loss, raw)
# %% check
result = step(tf.constant([1.0, 2.0]))
