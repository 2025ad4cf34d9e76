import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([1.0, 2.0])
# %% check
with tf.GradientTape() as tape:
    scores = tf.Variable((w * 2).numpy().reshape(2, 1))  # cause: left-tensorflow|new-variable
    loss = tf.reduce_sum(scores ** 2)
result = tape.gradient(loss, w)
