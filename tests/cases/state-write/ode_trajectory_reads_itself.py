import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
k = tf.Variable(0.5); N = 5
def simulate():
    u = tf.Variable(tf.zeros(N))
    u[0].assign(1.0)
    for i in range(1, N):
        u[i].assign(u[i - 1] - 0.1 * k * u[i - 1])  # cause: state-write
    return u
# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(simulate() ** 2)
result = tape.gradient(loss, k)
