# raises: RuntimeError
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([1.0, 2.0]); opt = keras.optimizers.SGD(0.1)
# %% check
with tf.GradientTape() as t:
    losses = [tf.reduce_sum(w ** 2), tf.reduce_sum(w)]
for l in losses:
    opt.apply_gradients([(t.gradient(l, w), w)])  # cause: tape-spent
