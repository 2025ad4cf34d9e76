import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(2.0); coef = tf.Variable(0.0, trainable=False)
def model(x):
    return coef * x
# %% check
with tf.GradientTape() as tape:
    coef.assign(w * w)  # cause: state-write
    loss = model(3.0) ** 2
result = tape.gradient(loss, w)
