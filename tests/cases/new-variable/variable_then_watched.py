import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(2.0)
# %% check
with tf.GradientTape() as tape:
    y = tf.Variable(w * 3)  # cause: new-variable
    tape.watch(y)
    loss = y ** 2
result = tape.gradient(loss, w)
