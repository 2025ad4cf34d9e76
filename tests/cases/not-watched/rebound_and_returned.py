# raises: TypeError
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
def step(w):
    with tf.GradientTape() as t:
        loss = (w - 3) ** 2
    g = t.gradient(loss, w)  # cause: not-watched
    return w - 0.1 * g
w = tf.Variable(1.0)
# %% check
for _ in range(3):
    w = step(w)
