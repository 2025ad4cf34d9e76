# raises: AttributeError
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(tf.random.normal((2,))) * 0.01
# %% check
for i in range(2):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum((w - 1) ** 2)
    result = tape.gradient(loss, w)  # cause: not-watched
    w.assign_sub(0.1 * result)
