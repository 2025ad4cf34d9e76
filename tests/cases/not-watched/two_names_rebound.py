# raises: TypeError
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w, b = tf.Variable(1.0), tf.Variable(0.0); x = tf.constant([1.0, 2.0]); lr = 0.1
# %% check
for i in range(3):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((w * x + b - 3) ** 2)
    dw, db = tape.gradient(loss, [w, b])  # cause: not-watched
    w = w - lr * dw
    b = b - lr * db
result = [w, b]
