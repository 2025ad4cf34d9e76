import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
k = tf.Variable(0.5)
# %% check
with tf.GradientTape() as tape:
    u = tf.Variable(tf.ones(4))
    u[-1].assign(k * 2)  # cause: state-write
    loss = tf.reduce_sum(u ** 2)
result = tape.gradient(loss, k)
