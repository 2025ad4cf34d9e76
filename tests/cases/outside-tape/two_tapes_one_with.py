import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
a, b = tf.Variable(1.0), tf.Variable(2.0)
# %% check
fake = a * 3  # cause: outside-tape
with tf.GradientTape() as ga, tf.GradientTape() as gb:
    score = fake * b
    la, lb = score ** 2, -score
result = [ga.gradient(la, a), gb.gradient(lb, b)]
