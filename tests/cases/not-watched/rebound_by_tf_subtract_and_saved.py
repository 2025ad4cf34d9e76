# raises: TypeError
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(1.0)
# %% check
path = []
for _ in range(3):
    with tf.GradientTape() as t:
        loss = (w - 3) ** 2
    g = t.gradient(loss, w)  # cause: not-watched
    w = tf.subtract(w, 0.1 * g)
    path.append(w)
result = path
