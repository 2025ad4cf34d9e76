import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
c = tf.Variable([[0.0, 1.0], [1.0, 0.5]]); x = tf.constant([0.3, 0.2])
# %% check
with tf.GradientTape() as t:
    d = []
    for i in range(2):
        d.append(tf.norm(c[i] - x))
    d = tf.Variable(d)  # cause: new-variable
    loss = tf.reduce_sum(d * 2)
result = t.gradient(loss, c)
