import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(1.0)
# %% check
for x in (1.0, 2.0):
    with tf.GradientTape() as tape:
        y = w * x
    if y > 1.5:
        continue
    loss = y ** 2  # cause: outside-tape
    result = tape.gradient(loss, w)
