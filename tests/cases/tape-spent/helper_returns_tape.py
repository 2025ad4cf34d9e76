# raises: RuntimeError
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(1.0)
def forward():
    with tf.GradientTape() as tape:
        y = w * w
    return y, tape
# %% check
y, t = forward()
a = t.gradient(y, w)
result = t.gradient(y, w)  # cause: tape-spent
