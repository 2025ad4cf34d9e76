import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([0.5, 1.5]); rows = tf.Variable(tf.zeros((2, 3)), trainable=False); xs = tf.random.normal((3, 2))
@tf.function
def step():
    with tf.GradientTape() as tape:
        for t in tf.range(3):
            rows[:, t].assign(tf.tanh(w * xs[t]))  # cause: state-write
        loss = tf.reduce_sum(rows ** 2)
    return tape.gradient(loss, w)
# %% check
result = step()
