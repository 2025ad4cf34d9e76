import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(1.5); scale = tf.Variable(2.0, dtype=tf.float64)
# %% check
with tf.GradientTape() as tape:
    loss = scale * float(w * w)  # cause: left-tensorflow
result = tape.gradient(loss, [w, scale])
