import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(2.0); best = tf.Variable(100.0, trainable=False)
# %% check
with tf.GradientTape() as tape:
    for c in (1.0, 3.0, 1.5):
        d = (w - c) ** 2
        if d < best:
            best.assign(d)  # cause: state-write
    loss = best * 2
result = tape.gradient(loss, w)
