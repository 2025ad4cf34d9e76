# edits: none
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(0.5); h0 = tf.Variable(0.3); opt = keras.optimizers.SGD(0.1)
# %% check
h = tf.tanh(h0)  # cause: outside-tape
for x in (1.0, 2.0, 0.5):
    with tf.GradientTape() as tape:
        h = tf.tanh(w * h + x)
        loss = h ** 2
    result = tape.gradient(loss, [w, h0])
    w.assign_sub(0.1 * result[0])
