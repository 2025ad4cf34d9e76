import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
d = tf.Variable(0.2); field = tf.Variable(tf.sin(tf.range(6.0)), trainable=False)
# %% check
with tf.GradientTape() as tape:
    for _ in range(3):
        field[1:-1].assign(field[1:-1] + d * (field[2:] - 2 * field[1:-1] + field[:-2]))  # cause: state-write
    loss = tf.reduce_sum(field ** 2)
result = tape.gradient(loss, d)
